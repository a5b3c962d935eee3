import { expect, test } from "vitest";
import { encodeFrame, FrameDecoder } from "./frames.ts";

test("frames survive being cut at any byte", () => {
  const sent = [{ text: "ü😀\ud83d" }, null].map((message, i) => ({
    message,
    bytes: Buffer.alloc(i * 9, 7),
  }));
  const stream = Buffer.concat(sent.map(({ message, bytes }) => encodeFrame(message, bytes)));
  for (let cut = 0; cut <= stream.length; cut++) {
    const received = [];
    const decoder = new FrameDecoder(100, (message, bytes) => received.push({ message, bytes }));
    decoder.push(stream.subarray(0, cut));
    decoder.push(stream.subarray(cut));
    expect(received).toEqual(sent);
  }
});

test("a frame over the limit is refused from its header alone", () => {
  const header = encodeFrame({}, Buffer.alloc(200)).subarray(0, 8);
  expect(() => new FrameDecoder(100, () => {}).push(header)).toThrow("over the limit");
});
