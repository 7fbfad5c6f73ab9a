import { NativeSelect, Text } from "@mantine/core";
import { Eye } from "lucide-react";
import { warn } from "../api/action";
import { api, at, bodyOf, http, type Schema } from "../api/client";
import { SqlEditor } from "../editor/SqlEditor";
import { tablesOf } from "../editor/tokens";
import { useApplication, useSession } from "../shell/session";
import { absent } from "../text/format";
import { t } from "../text/text";
import { AddButton, DeleteButton, EditButton, IconButton } from "../ui/buttons";
import { FormDialog, Notice, openDialog } from "../ui/dialogs";
import { requireUnused, useFields } from "../ui/fields";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";
import { Changed } from "./Changed";
import { useConnections } from "./connections";

type Table = Schema<"Table">;

const route = "/api/v1/applications/{application}/tables/{name}";

const useTables = (application: string) =>
  api.useQuery("get", "/api/v1/applications/{application}/tables", at({ application }));

const columns: Column<Table>[] = [
  { title: t("Name"), cell: ({ name }) => <b>{name}</b> },
  { title: t("Connection"), cell: ({ connection }) => connection ?? absent },
  {
    title: t("Columns"),
    cell: ({ sql }) => (
      <Text ff="monospace" size="xs" lineClamp={2}>
        {tablesOf(sql)[0]
          ?.columns.map(({ name }) => name)
          .join(", ")}
      </Text>
    ),
  },
  { title: t("Changed"), cell: (table) => <Changed at={table.updated_at} by={table.updated_by} /> },
];

function Ddl(props: Parameters<typeof SqlEditor>[0]) {
  return (
    <div className="card column" style={{ height: 360 }}>
      <SqlEditor {...props} />
    </div>
  );
}

/** Edits the table `name`, or makes a new one, which its statement names. */
export function TableDialog({ name, sql = "", connection = "" }: Partial<Table>) {
  const application = useApplication();
  const tables = useTables(application).data;
  const connections = useConnections(application).data ?? [];
  const { values, set, bind } = useFields({ sql, connection });
  async function save() {
    const declared = tablesOf(values.sql)[0]?.name;
    if (!declared) {
      throw new Error(t("Write one CREATE TABLE statement."));
    }
    requireUnused(declared, name ? [] : tables);
    const body = { sql: values.sql, connection: values.connection || undefined };
    const { warnings } = await bodyOf(http.PUT(route, { ...at({ application, name: name ?? declared }), body }));
    warnings?.forEach(warn);
  }
  return (
    <FormDialog title={name ?? t("New table")} submit={t("Save")} size="xl" action={save}>
      <NativeSelect
        label={t("Connection")}
        description={t("Its options are added to those of the statement.")}
        data={[{ value: "", label: t("None") }, ...connections.map((each) => each.name)]}
        data-autofocus
        {...bind("connection")}
      />
      <Ddl value={values.sql} onChange={(sql) => set({ sql })} placeholder={t("Write one CREATE TABLE statement.")} />
    </FormDialog>
  );
}

function show({ name, sql }: Table) {
  openDialog(
    <Notice title={name} size="xl">
      <Ddl value={sql} />
    </Notice>,
  );
}

export function TablesPage() {
  const application = useApplication();
  const { mayEdit } = useSession();
  const actions = (table: Table) =>
    mayEdit ? (
      <>
        <EditButton dialog={<TableDialog {...table} />} />
        <DeleteButton
          name={table.name}
          text={t("Jobs that use it will fail at their next start.")}
          action={() => http.DELETE(route, at({ application, name: table.name }))}
        />
      </>
    ) : (
      <IconButton label={t("Show")} icon={Eye} onClick={() => show(table)} />
    );
  return (
    <ListPage
      title={t("Tables")}
      about={t("Every job of this application can use these without declaring them.")}
      add={mayEdit && <AddButton label={t("New table")} dialog={<TableDialog />} />}
      query={useTables(application)}
      columns={columns}
      rowKey={({ name }) => name}
      empty={t("There are no saved tables yet.")}
      actions={actions}
    />
  );
}
