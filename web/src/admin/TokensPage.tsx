import { TextInput } from "@mantine/core";
import { api, at, bodyOf, http, type Schema } from "../api/client";
import { permits, roleNames, useSession } from "../shell/session";
import { time } from "../text/format";
import { t } from "../text/text";
import { AddButton, DeleteButton } from "../ui/buttons";
import { FormDialog } from "../ui/dialogs";
import { Choice, useFields, WholeInput } from "../ui/fields";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";
import { SecretNotice } from "./SecretNotice";

type Token = Schema<"Token">;

const columns: Column<Token>[] = [
  { title: t("Name"), cell: ({ name }) => <b className="prose">{name}</b> },
  { title: t("User"), cell: ({ user }) => user },
  { title: t("Role"), cell: ({ role }) => roleNames[role] },
  { title: t("Created"), cell: (token) => time(token.created_at) },
  { title: t("Expires"), cell: (token) => (token.expires_at ? time(token.expires_at) : t("Never")) },
  { title: t("Last used"), cell: (token) => time(token.last_used_at) },
];

function TokenDialog() {
  const own = useSession().role;
  const { values, set, bind } = useFields({ name: "", role: own, expires_in_days: 90 as number | undefined });
  const roles = Object.entries(roleNames).filter(([role]) => permits(own, role as typeof own));
  async function create() {
    const { secret } = await bodyOf(http.POST("/api/v1/tokens", { body: { ...values, name: values.name.trim() } }));
    return <SecretNotice title={t("Your new token")} secret={secret} />;
  }
  return (
    <FormDialog title={t("New token")} submit={t("Create")} action={create}>
      <TextInput label={t("Name")} required maxLength={128} data-autofocus {...bind("name")} />
      <Choice<typeof own>
        label={t("Role")}
        choices={Object.fromEntries(roles)}
        value={values.role}
        onChange={(role) => set({ role })}
      />
      <WholeInput
        label={t("Days until it expires")}
        placeholder={t("Never")}
        min={1}
        max={3650}
        value={values.expires_in_days}
        onChange={(expires_in_days) => set({ expires_in_days })}
      />
    </FormDialog>
  );
}

export function TokensPage() {
  return (
    <ListPage
      title={t("API tokens")}
      about={t("For scripts and the command line, in place of a password.")}
      add={<AddButton label={t("New token")} dialog={<TokenDialog />} />}
      query={api.useQuery("get", "/api/v1/tokens")}
      columns={columns}
      rowKey={({ id }) => id}
      empty={t("There are no tokens yet.")}
      actions={({ id, name }) => (
        <DeleteButton
          name={name}
          text={t("Whatever uses this token is refused from now on.")}
          action={() => http.DELETE("/api/v1/tokens/{token}", at({ token: id }))}
        />
      )}
    />
  );
}
