import { Group, Table, VisuallyHidden } from "@mantine/core";
import type { Key, ReactNode } from "react";
import { t } from "../text/text";
import { Empty, Loaded, type Query } from "./states";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  numeric?: boolean;
}

export interface ListProps<Row> {
  query: Query<Row[]>;
  columns: Column<Row>[];
  rowKey: (row: Row, index: number) => Key;
  empty: string;
  actions?: false | ((row: Row) => ReactNode);
}

export function List<Row>({ query, columns, rowKey, empty, actions }: ListProps<Row>) {
  const align = (column: Column<Row>) => (column.numeric ? ({ ta: "right", className: "number" } as const) : {});
  const table = (rows: Row[]) => (
    <div style={{ overflowX: "auto" }}>
      <Table highlightOnHover horizontalSpacing="md" verticalSpacing={9} borderColor="var(--line)">
        <Table.Thead>
          <Table.Tr>
            {columns.map((column) => (
              <Table.Th key={column.title} {...align(column)}>
                {column.title}
              </Table.Th>
            ))}
            {actions && (
              <Table.Th pos="relative">
                <VisuallyHidden>{t("Actions")}</VisuallyHidden>
              </Table.Th>
            )}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map((row, index) => (
            <Table.Tr key={rowKey(row, index)}>
              {columns.map((column) => (
                <Table.Td key={column.title} {...align(column)}>
                  {column.cell(row)}
                </Table.Td>
              ))}
              {actions && (
                <Table.Td>
                  <Group gap={4} justify="flex-end" wrap="nowrap">
                    {actions(row)}
                  </Group>
                </Table.Td>
              )}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
  return <Loaded query={query}>{(rows) => (rows.length ? table(rows) : <Empty text={empty} />)}</Loaded>;
}
