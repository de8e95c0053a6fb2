import type { EventKind, Info, Query } from './api';
import { ask, reasonOf } from './ask';
import { fitted, type Layout, usualLayout } from './layouts';
import type { MenuRequest } from './parts/menu';
import { anyOf, pasted, typed } from './patterns';
import { parseSettings, type Settings } from './settings';
import { blankState, fromFragment, toFragment, type ViewState } from './state';

export type Range = [from: number, to: number];

/** Browsers refuse to rewrite the URL much more often. */
const urlDelayMs = 300;
const noticeMs = 4000;

/** The recording, the view of it, and the browser's history. Every part of the page shares one. */
export class Session {
  state: ViewState;
  /** The range under the pointer during a drag, which is not in the history yet. */
  dragged?: Range;
  menu?: MenuRequest;
  notice = '';
  onChange = (): void => undefined;

  private readonly settings: Settings;
  private readonly prefersDark = matchMedia('(prefers-color-scheme: dark)');
  private hasNewNames = false;
  private saving = Promise.resolve();
  private urlTimer?: number;
  private noticeTimer?: number;

  constructor(readonly info: Info) {
    this.settings = parseSettings(info.settings);
    this.state = this.fromUrl();
    this.writeUrl();
    this.applyTheme();
    this.prefersDark.addEventListener('change', () => this.applyTheme());
    addEventListener('popstate', () => {
      clearTimeout(this.urlTimer);
      this.urlTimer = undefined;
      const { span } = this.state;
      this.state = this.fromUrl();
      // Another time of a store has other events and threads.
      if (String(span) !== String(this.state.span)) return location.reload();
      this.showMenu(undefined);
      if (this.hasNewNames) void this.attempt(this.followNewNames());
    });
  }

  get kind(): EventKind {
    return this.kindOf(this.state.event);
  }

  get dark(): boolean {
    return this.settings.theme ? this.settings.theme === 'dark' : this.prefersDark.matches;
  }

  get whole(): Range {
    return this.info.whole ?? [0, this.info.duration + 1];
  }

  /** What the timeline shows. */
  get window(): Range {
    const [from = this.whole[0], to = this.whole[1]] = this.state.zooms.slice(-2);
    return [from, Math.max(to, from + 1)];
  }

  get range(): Range | undefined {
    const [from, to] = this.dragged ?? this.state.range;
    return from !== undefined && to !== undefined ? [from, to] : undefined;
  }

  /** Absent for the whole recording. */
  get selectedTime(): Range | undefined {
    return this.range ?? (this.state.zooms.length > 0 || this.info.whole ? this.window : undefined);
  }

  /** What every view is of. */
  get selection(): Query {
    const { event, weight, processes, threads, where } = this.state;
    const [from, to] = this.selectedTime ?? [];
    return {
      event,
      weight,
      from,
      to,
      processes,
      threads,
      where,
      ...this.stackFilters,
      ...this.transforms,
    };
  }

  get transforms(): Query {
    const { rejoin, startAt, merge, collapseModules, collapseRecursion, frames } = this.state;
    return { rejoin, startAt, merge, collapseModules, collapseRecursion, frames };
  }

  get stackFilters(): { focus: string[]; ignore: string[] } {
    const { filter, focus, ignore } = this.state;
    return { focus: typed(filter) ? [...focus, typed(filter)] : focus, ignore };
  }

  /** A step that Back undoes. */
  go(change: Partial<ViewState>): void {
    this.writeUrl();
    const before = toFragment(this.state);
    this.state = { ...this.state, ...change };
    this.dragged = undefined;
    if (toFragment(this.state) !== before) history.pushState(null, '', toFragment(this.state));
    this.onChange();
  }

  /** A change too small to be a step of its own. */
  adjust(change: Partial<ViewState>): void {
    this.state = { ...this.state, ...change };
    this.urlTimer ??= setTimeout(() => this.writeUrl(), urlDelayMs);
    this.onChange();
  }

  drag(range: Range | undefined): void {
    this.dragged = range;
    this.onChange();
  }

  zoomIn(): void {
    if (this.range) this.go({ zooms: [...this.state.zooms, ...this.range], range: [] });
  }

  /** The range that was in view stays selected. */
  zoomOut(): void {
    const { zooms } = this.state;
    if (zooms.length > 0) this.go({ zooms: zooms.slice(0, -2), range: zooms.slice(-2) });
  }

  showEvent(event: string, more: Partial<ViewState> = {}): void {
    const kind = this.kindOf(event);
    const { sort, reverse, folds, flameZoom, baseKey, within, withinKeys } = blankState;
    const fresh = { sort, reverse, folds, flameZoom, baseKey, within, withinKeys };
    const layout = event === this.state.event ? {} : { ...this.layoutOf(kind), ...fresh };
    this.go({ event, weight: kind.first_weight, ...layout, ...more });
  }

  /** Opens another time of a store, in seconds since 1970. */
  openSpan(span: Range): void {
    const { range, zooms, processes, threads, chartThread, moment } = blankState;
    this.writeUrl();
    history.pushState(
      null,
      '',
      toFragment({ ...this.state, span, range, zooms, processes, threads, chartThread, moment }),
    );
    location.reload();
  }

  /** Filters on functions that had no name go on to hold, under the names that were loaded. */
  async followNewNames(): Promise<void> {
    this.hasNewNames = true;
    const { focus, ignore, merge, startAt, base, source, filter, search } = this.state;
    const old = [
      ...focus,
      ...ignore,
      ...merge,
      startAt,
      base,
      source,
      pasted(filter),
      pasted(search),
    ];
    const { names } = await ask('new_names', { names: old });
    const renamed = (name: string) => {
      const found = names[old.indexOf(pasted(name))] ?? [];
      return found.length > 0 ? anyOf(found) : name;
    };
    const { state } = this;
    this.adjust({
      focus: state.focus.map(renamed),
      ignore: state.ignore.map(renamed),
      merge: state.merge.map(renamed),
      startAt: renamed(state.startAt),
      base: renamed(state.base),
      source: renamed(state.source),
      filter: renamed(state.filter),
      search: renamed(state.search),
    });
  }

  /** Without a layout, it goes back to the usual one. */
  setLayout(chosen?: Layout): void {
    if (chosen) this.settings.layouts.set(this.state.event, chosen);
    else this.settings.layouts.delete(this.state.event);
    this.remember({ layouts: { [this.state.event]: chosen ?? null } });
    const layout = this.layoutOf(this.kind);
    const { by, sort, folds } = this.state;
    this.go({
      ...layout,
      folds: String(layout.by) === String(by) ? folds : '',
      sort: sort === 'name' || layout.columns.includes(sort) ? sort : blankState.sort,
    });
  }

  toggleTheme(): void {
    this.settings.theme = this.dark ? 'light' : 'dark';
    this.remember({ theme: this.settings.theme });
    this.applyTheme();
  }

  showMenu(menu: MenuRequest | undefined): void {
    this.menu = menu;
    this.onChange();
  }

  /** Says something for a few seconds. */
  notify(text: string): void {
    this.notice = text;
    clearTimeout(this.noticeTimer);
    if (text) this.noticeTimer = setTimeout(() => this.notify(''), noticeMs);
    this.onChange();
  }

  /** Tells the user if the work fails. */
  async attempt(work: Promise<unknown>): Promise<void> {
    await work.catch((error: unknown) => this.notify(reasonOf(error)));
  }

  copy(text: string, what: string): void {
    void this.attempt(
      navigator.clipboard.writeText(text).then(() => this.notify(`copied ${what}`)),
    );
  }

  private kindOf(event: string): EventKind {
    const named = (name: string) => this.info.events.find((kind) => kind.name === name);
    const kind = named(event) ?? named(this.info.start.event);
    if (!kind) throw new Error('the recording has no events');
    return kind;
  }

  private layoutOf(kind: EventKind): Layout {
    const saved = this.settings.layouts.get(kind.name);
    const layout = saved && fitted(saved, kind);
    return layout && layout.by.length > 0 ? layout : usualLayout(kind);
  }

  /** A URL may have been typed, or made for another recording. */
  private fromUrl(): ViewState {
    const state = location.hash
      ? fromFragment(location.hash)
      : { ...blankState, ...(this.info.oldFile && { tab: 'compare' }), ...this.info.start };
    const kind = this.kindOf(state.event);
    const layout = fitted(state, kind);
    return {
      ...state,
      ...(layout.by.length > 0 ? layout : this.layoutOf(kind)),
      event: kind.name,
      weight: kind.weights.includes(state.weight) ? state.weight : kind.first_weight,
      zooms: state.zooms.length % 2 === 0 ? state.zooms : [],
    };
  }

  private writeUrl(): void {
    clearTimeout(this.urlTimer);
    this.urlTimer = undefined;
    const fragment = toFragment(this.state);
    if (fragment !== location.hash) history.replaceState(null, '', fragment);
  }

  private applyTheme(): void {
    document.documentElement.dataset.theme = this.dark ? 'dark' : 'light';
    this.onChange();
  }

  /** Only the change is sent, since another viewer may have saved others. */
  private remember(changed: object): void {
    const change = JSON.stringify(changed);
    this.saving = this.saving.then(() => this.attempt(ask('remember', { change })));
  }
}
