import { expect, test } from "vitest";
import { withoutCredentials } from "./network-log.ts";

test.each([
  ["https://ann:pw@a.example/@ann?q=x@y", "https://[redacted]@a.example/@ann?q=x@y"],
  [
    "/cb?code=1&state=2&X-Amz-Signature=3",
    "/cb?code=[redacted]&state=2&X-Amz-Signature=[redacted]",
  ],
  ["/cart;jsessionid=1", "/cart;jsessionid=[redacted]"],
  ["/in?next=%2Fa%3Fpage%3D1%26token%3D2", "/in?next=[redacted]"],
  ["/in?next=/a?page=1&author=ann&zipcode=1", "/in?next=/a?page=1&author=ann&zipcode=1"],
])("%s is logged as %s", (url, logged) => {
  expect(withoutCredentials(url)).toBe(logged);
});
