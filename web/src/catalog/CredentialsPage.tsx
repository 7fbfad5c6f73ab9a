import { Alert, Badge, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, at, http, type Schema } from "../api/client";
import { useApplication } from "../shell/session";
import { absent } from "../text/format";
import { t } from "../text/text";
import { FormDialog } from "../ui/dialogs";
import { Choice, FileField, requireUnused, useFields } from "../ui/fields";
import { base64, chosen, nameOf } from "../ui/files";
import type { Column } from "../ui/List";
import { UploadsPage } from "./uploads";

type Credential = Schema<"Credential">;
type Kind = Credential["kind"];

const route = "/api/v1/applications/{application}/credentials/{name}";

const kinds: Record<Kind, string> = {
  keytab: t("Kerberos keytab"),
  krb5_conf: t("Kerberos configuration"),
  trust_store: t("Trust store"),
  key_store: t("Key store"),
};

const columns: Column<Credential>[] = [
  { title: t("Type"), cell: ({ kind }) => <Badge>{kinds[kind]}</Badge> },
  { title: t("Principal"), cell: ({ principal }) => principal ?? absent },
];

function likelyKind({ name }: File): Kind {
  if (/keytab/i.test(name)) {
    return "keytab";
  }
  return /\.(conf|ini)$/i.test(name) ? "krb5_conf" : /key/i.test(name) ? "key_store" : "trust_store";
}

function UploadDialog({ existing }: { existing: Credential[] }) {
  const application = useApplication();
  const [file, setFile] = useState<File>();
  const { values, set, bind } = useFields({ kind: "keytab" as Kind, principal: "", password: "" });
  const { kind } = values;
  const isStore = kind.endsWith("_store");
  const replaced = existing.find((credential) => credential.kind === kind);
  async function upload() {
    const name = replaced?.name ?? nameOf(file);
    requireUnused(name, replaced ? [] : existing);
    const body = {
      kind,
      content_base64: await base64(chosen(file)),
      principal: (kind === "keytab" && values.principal.trim()) || undefined,
      password: (isStore && values.password) || undefined,
    };
    await http.PUT(route, { ...at({ application, name }), body });
  }
  function choose(picked: File | undefined) {
    setFile(picked);
    set({ kind: picked ? likelyKind(picked) : kind });
  }
  return (
    <FormDialog title={t("Upload a credential")} submit={t("Upload")} action={upload}>
      <FileField onChange={choose} />
      <Choice label={t("Type")} choices={kinds} value={kind} onChange={(kind) => set({ kind })} />
      {kind === "keytab" && (
        <TextInput label={t("Principal")} placeholder={t("The first in the keytab")} {...bind("principal")} />
      )}
      {isStore && <TextInput label={t("Password")} type="password" autoComplete="new-password" {...bind("password")} />}
      {file && replaced && <Alert color="orange">{t("This replaces {name}.", { name: replaced.name })}</Alert>}
    </FormDialog>
  );
}

export function CredentialsPage() {
  const application = useApplication();
  return (
    <UploadsPage
      title={t("Credentials")}
      about={t("A job that needs Kerberos or TLS, and names no files, uses these.")}
      empty={t("There are no credentials yet. An administrator can upload a keytab, krb5.conf and stores.")}
      uploadLabel={t("Upload a credential")}
      query={api.useQuery("get", "/api/v1/applications/{application}/credentials", at({ application }))}
      columns={columns}
      dialog={(existing) => <UploadDialog existing={existing} />}
      remove={(name) => http.DELETE(route, at({ application, name }))}
    />
  );
}
