import type { ReactNode } from "react";
import { List, type ListProps } from "./List";
import { Card, Page } from "./Page";

interface ListPageProps<Row> extends ListProps<Row> {
  title: string;
  about: string;
  add: ReactNode;
}

/** A page that is one list, with a button that adds to it. */
export function ListPage<Row>({ title, about, add, ...list }: ListPageProps<Row>) {
  return (
    <Page title={title} about={about} actions={add}>
      <Card>
        <List {...list} />
      </Card>
    </Page>
  );
}
