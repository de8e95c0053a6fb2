import type { Answers, Progress, Query } from './api';

/** The selection holds nothing to show. The message says why. */
export class NothingSelected extends Error {}

let pending = 0;
let generation = 0;
let watching = false;
let storeSpan: number[] = [];
const urgent = new Set<Promise<unknown>>();

/** These come after the view that the user waits for, since they would share its cores. */
const minor = new Set(['summary', 'tasks', 'events', 'spans']);

export type Answerer = (name: keyof Answers, query: Query) => Promise<unknown>;
let answerer: Answerer = askServer;

export function answerWith(own: Answerer): void {
  answerer = own;
}

/** All later queries are of this time of the store. */
export function askOfSpan(span: number[]): void {
  storeSpan = span;
}

function post(name: string, query: Query): Promise<Response> {
  return fetch(`api/${name}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(query),
  });
}

function showReading(percent: number | null): void {
  document.body.classList.toggle('reading', percent !== null);
  document.body.style.setProperty('--read', `${percent ?? 0}%`);
}

/** While answers are slow to come, the busy bar shows how many of the events have been read. */
async function watchReading(): Promise<void> {
  const pause = () => new Promise((resume) => setTimeout(resume, 400));
  watching = true;
  try {
    for (await pause(); pending > 0; await pause()) {
      showReading(((await (await post('progress', {})).json()) as Progress).reading);
    }
  } catch {
    // The query that is under way fails too, and says why.
  }
  showReading(null);
  watching = false;
}

function countPending(change: number): void {
  pending += change;
  document.body.dataset.busy = String(pending > 0);
  if (pending > 0 && !watching && answerer === askServer) void watchReading();
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Makes every Loader ask again. */
export function forgetAnswers(): void {
  generation++;
}

async function askServer(name: string, query: Query): Promise<unknown> {
  const response = await post(name, { ...query, span: storeSpan }).catch(() => {
    throw new Error('cairn view no longer answers; start it again, and open the URL it prints');
  });
  if (response.headers.get('Content-Type') !== 'application/json') {
    throw new Error((await response.text()) || `the request was refused: ${response.statusText}`);
  }
  const answer = (await response.json()) as { error?: string; empty?: string };
  if (answer.error !== undefined)
    throw new Error(
      answer.error.replace(/^--where /, 'the condition ').replace(/,? in quotes/, ''),
    );
  if (answer.empty !== undefined) throw new NothingSelected(answer.empty);
  return answer;
}

export async function ask<Name extends keyof Answers>(
  name: Name,
  query: Query,
): Promise<Answers[Name]> {
  countPending(1);
  try {
    if (minor.has(name)) {
      // The view asks later in the same rendering.
      await Promise.resolve();
      await Promise.allSettled(urgent);
      return (await answerer(name, query)) as Answers[Name];
    }
    const asked = answerer(name, query);
    urgent.add(asked);
    document.body.dataset.waiting = 'true';
    return (await asked.finally(() => urgent.delete(asked))) as Answers[Name];
  } finally {
    document.body.dataset.waiting = String(urgent.size > 0);
    countPending(-1);
  }
}

/** Holds the answer to the latest query. One is under way at a time, so a drag piles up no work. */
export class Loader<Name extends keyof Answers> {
  answer?: Answers[Name];
  /** The query that `answer` or `problem` is for. */
  query: Query = {};
  problem?: { text: string; failed: boolean };
  private wanted = { key: '', query: {} as Query };
  private running?: Promise<void>;

  constructor(
    private readonly name: Name,
    private readonly onAnswer: () => void,
  ) {}

  get busy(): boolean {
    return this.running !== undefined;
  }

  /** Does nothing if the query is the latest. A change in `hints` alone asks nothing. */
  want(query: Query, hints: Query = {}): void {
    const key = JSON.stringify([generation, query]);
    if (key === this.wanted.key) return;
    this.wanted = { key, query: { ...query, ...hints } };
    this.running ??= this.run();
  }

  async settled(): Promise<void> {
    while (this.running) await this.running;
  }

  private async run(): Promise<void> {
    const { key, query } = this.wanted;
    try {
      this.answer = await ask(this.name, query);
      this.problem = undefined;
    } catch (error) {
      this.answer = undefined;
      this.problem = { text: reasonOf(error), failed: !(error instanceof NothingSelected) };
    }
    this.query = query;
    this.running = key === this.wanted.key ? undefined : this.run();
    this.onAnswer();
  }
}
