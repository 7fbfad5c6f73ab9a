import { Badge, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { at, http, type Schema } from "../api/client";
import { useApplication, useSession } from "../shell/session";
import { t } from "../text/text";
import { AddButton, DeleteButton, EditButton, IconButton } from "../ui/buttons";
import { Notice, openDialog } from "../ui/dialogs";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";
import { Loaded, Outcome } from "../ui/states";
import { Changed } from "./Changed";
import { ConnectionDialog } from "./ConnectionDialog";
import { testConnection, useConnectionKinds, useConnections } from "./connections";

type Connection = Schema<"Connection">;

function TestDialog({ connection }: { connection: Connection }) {
  const application = useApplication();
  const query = useQuery({
    queryKey: ["connection-test", application, connection.name],
    queryFn: () => testConnection(application, connection),
    gcTime: 0,
    staleTime: "static",
  });
  return (
    <Notice title={connection.name}>
      <Loaded query={query}>{(result) => <Outcome {...result} />}</Loaded>
    </Notice>
  );
}

export function ConnectionsPage() {
  const application = useApplication();
  const { mayEdit } = useSession();
  const kinds = useConnectionKinds().data;
  const columns: Column<Connection>[] = [
    { title: t("Name"), cell: ({ name }) => <b>{name}</b> },
    { title: t("Type"), cell: ({ kind }) => <Badge>{kinds?.find((each) => each.kind === kind)?.title ?? kind}</Badge> },
    {
      title: t("Options"),
      cell: ({ options }) => (
        <Text ff="monospace" size="xs" className="prose" lineClamp={3}>
          {Object.entries(options)
            .map(([key, value]) => `${key} = ${value || "••••••"}`)
            .join("\n")}
        </Text>
      ),
    },
    { title: t("Changed"), cell: (connection) => <Changed at={connection.updated_at} by={connection.updated_by} /> },
  ];
  const actions = (connection: Connection) => (
    <>
      <IconButton label={t("Test")} icon={PlugZap} onClick={() => openDialog(<TestDialog connection={connection} />)} />
      <EditButton dialog={<ConnectionDialog saved={connection} />} />
      <DeleteButton
        name={connection.name}
        text={t("Its saved passwords are deleted with it.")}
        action={() =>
          http.DELETE(
            "/api/v1/applications/{application}/connections/{name}",
            at({ application, name: connection.name }),
          )
        }
      />
    </>
  );
  return (
    <ListPage
      title={t("Connections")}
      about={t("Addresses and logins that saved tables and the wizard use.")}
      add={mayEdit && <AddButton label={t("New connection")} dialog={<ConnectionDialog />} />}
      query={useConnections(application)}
      columns={columns}
      rowKey={({ name }) => name}
      empty={t("There are no connections yet.")}
      actions={mayEdit && actions}
    />
  );
}
