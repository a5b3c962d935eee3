import { once } from "node:events";
import { createServer } from "node:http";

const CHECKOUT_MS = 3000;

/** A shop with a login and a slow checkout. It keeps its own count of both. */
export async function openShop() {
  const shop = { logins: 0, orders: 0 };
  const server = createServer(({ method, url, headers }, response) => {
    response.setHeader("content-type", "text/html");
    if (method === "POST" && url === "/login") {
      shop.logins++;
      response.writeHead(303, { location: "/", "set-cookie": "user=demo; HttpOnly" }).end();
    } else if (!headers.cookie) {
      response.end("<h1>Signed out</h1><form method=post action=/login><button>Sign in</button>");
    } else if (method === "POST" && url === "/order") {
      const number = ++shop.orders;
      setTimeout(() => response.end(`<h1>Order ${number} placed</h1>`), CHECKOUT_MS);
    } else {
      response.end("<h1>Signed in</h1><form method=post action=/order><button>Buy</button>");
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(shop, { url: `http://127.0.0.1:${server.address().port}` });
}
