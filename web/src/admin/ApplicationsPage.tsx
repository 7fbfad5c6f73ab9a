import { Anchor, TextInput } from "@mantine/core";
import { Link } from "react-router";
import { api, at, http, type Schema } from "../api/client";
import { pathIn } from "../shell/session";
import { count, time } from "../text/format";
import { t } from "../text/text";
import { AddButton, DeleteButton, EditButton } from "../ui/buttons";
import { FormDialog } from "../ui/dialogs";
import { NameInput, useFields } from "../ui/fields";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";

type Application = Schema<"Application">;

const route = "/api/v1/applications/{application}";

const columns: Column<Application>[] = [
  {
    title: t("Name"),
    cell: ({ name }) => (
      <Anchor component={Link} to={pathIn(name)} size="sm" fw={600}>
        {name}
      </Anchor>
    ),
  },
  { title: t("Description"), cell: ({ description }) => <span className="prose">{description}</span> },
  { title: t("Jobs"), numeric: true, cell: ({ jobs }) => count(jobs) },
  { title: t("Created"), cell: (application) => time(application.created_at) },
];

function ApplicationDialog({ saved }: { saved?: Application }) {
  const { values, bind } = useFields({ name: saved?.name ?? "", description: saved?.description ?? "" });
  const save = () =>
    saved
      ? http.PATCH(route, { ...at({ application: saved.name }), body: { description: values.description } })
      : http.POST("/api/v1/applications", { body: values });
  return (
    <FormDialog title={saved?.name ?? t("New application")} submit={t("Save")} action={save}>
      {!saved && <NameInput {...bind("name")} />}
      <TextInput label={t("Description")} data-autofocus {...bind("description")} />
    </FormDialog>
  );
}

const actions = (application: Application) => (
  <>
    <EditButton dialog={<ApplicationDialog saved={application} />} />
    <DeleteButton
      name={application.name}
      text={t("Its connections, tables, credentials and libraries are deleted with it. It must have no jobs.")}
      action={() => http.DELETE(route, at({ application: application.name }))}
    />
  </>
);

export function ApplicationsPage() {
  return (
    <ListPage
      title={t("Applications")}
      about={t("Each has its own jobs, connections and secrets, which only its members see.")}
      add={<AddButton label={t("New application")} dialog={<ApplicationDialog />} />}
      query={api.useQuery("get", "/api/v1/applications")}
      columns={columns}
      rowKey={({ name }) => name}
      empty={t("Jobs live in an application. Create the first one.")}
      actions={actions}
    />
  );
}
