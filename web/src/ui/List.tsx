import { Group, Pagination, Table, VisuallyHidden } from "@mantine/core";
import { useState, type Key, type ReactNode } from "react";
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
  /** A row takes a browser about a millisecond to draw, and most lists are drawn again every second. */
  pageRows?: number;
}

export function List<Row>({ query, columns, rowKey, empty, actions, pageRows = 100 }: ListProps<Row>) {
  const [chosenPage, choosePage] = useState(1);
  const pages = Math.ceil((query.data?.length ?? 0) / pageRows);
  const page = Math.min(chosenPage, pages);
  const first = (page - 1) * pageRows;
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
          {rows.slice(first, first + pageRows).map((row, index) => (
            <Table.Tr key={rowKey(row, first + index)}>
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
      {pages > 1 && (
        <Pagination size="sm" p="sm" withControls={false} total={pages} value={page} onChange={choosePage} />
      )}
    </div>
  );
  return <Loaded query={query}>{(rows) => (rows.length ? table(rows) : <Empty text={empty} />)}</Loaded>;
}
