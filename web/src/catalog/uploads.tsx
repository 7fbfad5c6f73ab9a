import type { ReactNode } from "react";
import type { Schema } from "../api/client";
import { useSession } from "../shell/session";
import { bytes } from "../text/format";
import { t } from "../text/text";
import { AddButton, DeleteButton } from "../ui/buttons";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";
import type { Query } from "../ui/states";
import { Changed } from "./Changed";

type Upload = Schema<"Library">;

const nameColumn: Column<Upload> = { title: t("Name"), cell: ({ name }) => <b>{name}</b> };

const fileColumns: Column<Upload>[] = [
  { title: t("Size"), numeric: true, cell: ({ size }) => bytes(size) },
  {
    title: "SHA-256",
    cell: ({ sha256 }) => (
      <span className="code" title={sha256}>
        {sha256.slice(0, 16)}…
      </span>
    ),
  },
  { title: t("Uploaded"), cell: (upload) => <Changed at={upload.uploaded_at} by={upload.uploaded_by} /> },
];

interface UploadsPageProps<Row> {
  title: string;
  about: string;
  empty: string;
  uploadLabel: string;
  query: Query<Row[]>;
  columns?: Column<Row>[];
  dialog: (existing: Row[]) => ReactNode;
  remove: (name: string) => Promise<unknown>;
}

/** Lists credentials or libraries, which only an administrator may change. */
export function UploadsPage<Row extends Upload>(props: UploadsPageProps<Row>) {
  const { uploadLabel, query, columns = [], dialog, remove, ...texts } = props;
  const { mayAdminister } = useSession();
  const actions = ({ name }: Row) => (
    <DeleteButton name={name} text={t("Jobs that use it will fail at their next start.")} action={() => remove(name)} />
  );
  return (
    <ListPage<Row>
      {...texts}
      add={mayAdminister && query.data && <AddButton label={uploadLabel} dialog={dialog(query.data)} />}
      query={query}
      columns={[nameColumn, ...columns, ...fileColumns]}
      rowKey={({ name }) => name}
      actions={mayAdminister && actions}
    />
  );
}
