import { startSite } from "../../test/fixtures/site.ts";

const HEAVY_ROWS = 5000;

export type Site = Awaited<ReturnType<typeof startSite>>;

export function startBenchSite(): Promise<Site> {
  const rows = Array.from(
    { length: HEAVY_ROWS },
    (_, n) =>
      `<tr><td>Order ${n}</td><td><a href="/orders/${n}">Open</a></td><td><button>Pay ${n}</button></td></tr>`,
  );
  return startSite({
    "/small": "<!doctype html><title>small</title><h1>Hello</h1>",
    "/heavy": `<!doctype html><title>heavy</title><h1>Hello</h1><table>${rows.join("")}</table>`,
    "/login": (_, response) =>
      response
        .setHeader("set-cookie", "user=someone")
        .end("<script>localStorage.token = 'abc'; location = '/account'</script>"),
    "/account": (request, response) => response.end(`<title>${request.headers.cookie}</title>`),
  });
}
