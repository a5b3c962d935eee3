/** Runs work one piece at a time, in the order given. */
export class Serial {
  private tail: Promise<unknown> = Promise.resolve();
  private unfinished = 0;

  get isIdle(): boolean {
    return this.unfinished === 0;
  }

  run<Result>(work: () => Promise<Result>): Promise<Result> {
    const finish = (): number => this.unfinished--;
    const result = this.tail.then(work);
    this.unfinished++;
    this.tail = result.then(finish, finish);
    return result;
  }
}
