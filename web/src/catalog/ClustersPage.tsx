import { Badge, Group, TextInput } from "@mantine/core";
import { api, at, http, type Schema } from "../api/client";
import { useApplication, useSession } from "../shell/session";
import { absent, count } from "../text/format";
import { t } from "../text/text";
import { AddButton, DeleteButton, EditButton } from "../ui/buttons";
import { FormDialog } from "../ui/dialogs";
import { Choice, NameInput, requireUnused, useFields, WholeInput } from "../ui/fields";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";
import { Changed } from "./Changed";

type Cluster = Schema<"Cluster">;
type Settings = Schema<"ClusterInput">;
type Kind = Settings["kind"];

interface Field {
  key: Exclude<keyof Settings, "kind" | "memory_mb" | "max_workers">;
  label: string;
  example?: string;
  required?: boolean;
}

const route = "/api/v1/applications/{application}/clusters/{name}";

export const clusterKinds: Record<Kind, string> = { yarn: "YARN", kubernetes: "Kubernetes" };

const fields: Record<Kind, Field[]> = {
  yarn: [
    { key: "hadoop_conf_dir", label: t("Hadoop configuration folder"), example: "/etc/hadoop/conf", required: true },
    { key: "queue", label: t("Queue"), example: "default" },
    { key: "user", label: t("Hadoop user") },
    { key: "keytab", label: t("Kerberos keytab") },
    { key: "principal", label: t("Principal"), example: "millrace/_HOST@REALM" },
    { key: "package", label: t("Package folder") },
    { key: "state_url", label: t("State folder"), example: "hdfs:///millrace" },
  ],
  kubernetes: [
    { key: "image", label: t("Image"), required: true },
    { key: "state_url", label: t("State folder"), example: "s3://bucket/millrace", required: true },
    { key: "kubeconfig", label: "kubeconfig" },
    { key: "context", label: t("Context") },
    { key: "namespace", label: t("Namespace") },
    { key: "service_account", label: t("Service account") },
    { key: "user", label: t("Hadoop user") },
    { key: "keytab", label: t("Kerberos keytab") },
  ],
};

const columns: Column<Cluster>[] = [
  { title: t("Name"), cell: ({ name }) => <b>{name}</b> },
  { title: t("Type"), cell: ({ settings }) => <Badge>{clusterKinds[settings.kind]}</Badge> },
  { title: t("Queue or namespace"), cell: ({ settings }) => settings.queue ?? settings.namespace ?? absent },
  { title: t("Most workers of a job"), numeric: true, cell: ({ settings }) => count(settings.max_workers ?? 0) },
  { title: t("Changed"), cell: (cluster) => <Changed at={cluster.updated_at} by={cluster.updated_by} /> },
];

function ClusterDialog({ saved, existing }: { saved?: Cluster; existing?: Cluster[] }) {
  const application = useApplication();
  const initial: Settings = saved?.settings ?? { kind: "yarn", memory_mb: 1024, max_workers: 16 };
  const { values, set, bind } = useFields({ ...initial, name: saved?.name ?? "" });
  const { name, kind, memory_mb, max_workers } = values;
  async function save() {
    requireUnused(name, existing);
    const body: Settings = { kind, memory_mb, max_workers };
    for (const { key } of fields[kind]) {
      body[key] = (values[key] ?? "").trim() || undefined;
    }
    await http.PUT(route, { ...at({ application, name }), body });
  }
  return (
    <FormDialog title={saved?.name ?? t("New cluster")} submit={t("Save")} action={save}>
      {!saved && <NameInput {...bind("name")} />}
      <Choice
        label={t("Type")}
        description={t("Paths are those of the server's machine.")}
        choices={clusterKinds}
        value={kind}
        onChange={(kind) => set({ kind })}
      />
      {fields[kind].map(({ key, label, example, required }) => (
        <TextInput key={key} {...{ label, required }} placeholder={example} {...bind(key)} value={values[key] ?? ""} />
      ))}
      <Group grow>
        <WholeInput
          label={t("Memory of a worker (MiB)")}
          min={128}
          value={memory_mb}
          onChange={(memory_mb) => set({ memory_mb })}
        />
        <WholeInput
          label={t("Most workers of a job")}
          min={1}
          max={1024}
          value={max_workers}
          onChange={(max_workers) => set({ max_workers })}
        />
      </Group>
    </FormDialog>
  );
}

export function useClusters() {
  return api.useQuery("get", "/api/v1/applications/{application}/clusters", at({ application: useApplication() }));
}

export function ClustersPage() {
  const application = useApplication();
  const { mayAdminister } = useSession();
  const query = useClusters();
  const actions = (cluster: Cluster) => (
    <>
      <EditButton dialog={<ClusterDialog saved={cluster} />} />
      <DeleteButton
        name={cluster.name}
        text={t("Jobs that use it will fail at their next start.")}
        action={() => http.DELETE(route, at({ application, name: cluster.name }))}
      />
    </>
  );
  return (
    <ListPage
      title={t("Clusters")}
      about={t("A job can run on one of these, as several workers.")}
      add={
        mayAdminister &&
        query.data && <AddButton label={t("New cluster")} dialog={<ClusterDialog existing={query.data} />} />
      }
      query={query}
      columns={columns}
      rowKey={({ name }) => name}
      empty={t("There are no clusters yet, so jobs run on the server. An administrator can add one.")}
      actions={mayAdminister && actions}
    />
  );
}
