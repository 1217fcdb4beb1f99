import { get, keepToken, locked } from "../data/client.ts";
import { useAction } from "../data/use-action.ts";
import { textIn } from "../forms/values.ts";
import { focusOnce, Problem } from "../parts/page.tsx";

export function SignInPage() {
  const action = useAction();
  return (
    <main class="sign-in">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          keepToken(textIn(new FormData(event.currentTarget), "token").trim());
          action.run(() => get("workflows").then(() => locked.set(false)));
        }}
      >
        <img src="console/icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Troupe</h1>
        <p class="muted">Give the token that this server was started with. It is kept until the tab is closed.</p>
        <label class="field">
          Token
          <input type="password" name="token" required pattern="\s*[!-~]+\s*" autocomplete="off" ref={focusOnce} />
        </label>
        <Problem error={action.error} />
        <button class="button primary">Sign in</button>
      </form>
    </main>
  );
}
