import { Alert, Text } from "@mantine/core";
import { useState } from "react";
import { api, at, http, type Schema } from "../api/client";
import { useApplication } from "../shell/session";
import { t } from "../text/text";
import { FormDialog } from "../ui/dialogs";
import { FileField } from "../ui/fields";
import { base64, chosen, nameOf } from "../ui/files";
import { UploadsPage } from "./uploads";

type Library = Schema<"Library">;

const route = "/api/v1/applications/{application}/libraries/{name}";

function UploadDialog({ existing }: { existing: Library[] }) {
  const application = useApplication();
  const [file, setFile] = useState<File>();
  const name = nameOf(file);
  async function upload() {
    await http.PUT(route, { ...at({ application, name }), body: { content_base64: await base64(chosen(file)) } });
  }
  return (
    <FormDialog title={t("Upload a library")} submit={t("Upload")} action={upload}>
      <Text>{t("A library is native code that runs with the server's rights. Upload only what you trust.")}</Text>
      <FileField onChange={setFile} />
      {existing.some((each) => each.name === name) && (
        <Alert color="orange">{t("This replaces {name}.", { name })}</Alert>
      )}
    </FormDialog>
  );
}

export function LibrariesPage() {
  const application = useApplication();
  return (
    <UploadsPage
      title={t("Function libraries")}
      about={t("Shared libraries of your own functions, which this application's jobs may load.")}
      empty={t("There are no libraries yet. An administrator can upload one.")}
      uploadLabel={t("Upload a library")}
      query={api.useQuery("get", "/api/v1/applications/{application}/libraries", at({ application }))}
      dialog={(existing) => <UploadDialog existing={existing} />}
      remove={(name) => http.DELETE(route, at({ application, name }))}
    />
  );
}
