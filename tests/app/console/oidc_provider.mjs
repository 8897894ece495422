// npm's oidc-provider, with its own sign-in page. A user's name is also their only group.
// Arguments: the library's path, the port, and Postern's callback.
const [library, port, callback] = process.argv.slice(2);
const { default: Provider } = await import(library);
const moved = new Set();

const provider = new Provider(`http://localhost:${port}`, {
  clients: [
    {
      client_id: "postern",
      client_secret: "secret",
      redirect_uris: [callback],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["preferred_username", "groups"], email: ["email"] },
  rotateRefreshToken: true,
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: `${sub}@example.com`, groups: moved.has(sub) ? [] : [sub] }),
  }),
});

provider.use(async (context, next) => {
  // POST /move?user=NAME takes someone out of their group.
  if (context.path === "/move") return void (context.body = [...moved.add(context.query.user)]);
  await next();
  // Its pages would load a font from the internet.
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
provider.listen(Number(port), "127.0.0.1", () => console.log("listening"));
