import { Socket, type SocketConstructorOpts } from "node:net";
import { CHANNEL_FD } from "@onetake/wire";

const READ_BYTES = 64 * 1024;

/** The socket to whoever started this process. Its `data` skips the stream, which costs more than the read. */
export function openChannelSocket(): Socket {
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  const callback = (size: number): boolean =>
    socket.emit("data", Buffer.from(buffer.subarray(0, size)));
  const socket = new Socket({
    fd: CHANNEL_FD,
    onread: { buffer, callback },
  } as SocketConstructorOpts);
  return socket;
}
