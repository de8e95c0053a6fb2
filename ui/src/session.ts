import type { EventKind, Info, Query } from './api';
import { ask, reasonOf } from './ask';
import { fitted, type Layout, usualLayout, usualWeight } from './layouts';
import type { MenuRequest } from './parts/menu';
import { typed } from './patterns';
import { parseSettings, type Settings, settingsText } from './settings';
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
      this.state = this.fromUrl();
      this.showMenu(undefined);
    });
  }

  get kind(): EventKind {
    return this.kindOf(this.state.event);
  }

  get dark(): boolean {
    return this.settings.theme ? this.settings.theme === 'dark' : this.prefersDark.matches;
  }

  /** What the timeline shows. */
  get window(): Range {
    const [from = 0, to = this.info.duration + 1] = this.state.zooms.slice(-2);
    return [from, Math.max(to, from + 1)];
  }

  get range(): Range | undefined {
    const [from, to] = this.dragged ?? this.state.range;
    return from !== undefined && to !== undefined ? [from, to] : undefined;
  }

  /** What every view is of. */
  get selection(): Query {
    const { event, weight, processes, threads, rejoin, startAt, merge } = this.state;
    const { collapseModules, collapseRecursion, frames } = this.state;
    const [from, to] = this.range ?? (this.state.zooms.length > 0 ? this.window : []);
    const transforms = { rejoin, startAt, merge, collapseModules, collapseRecursion, frames };
    return { event, weight, from, to, processes, threads, ...this.stackFilters, ...transforms };
  }

  get stackFilters(): Query {
    const { filter, focus, ignore } = this.state;
    return { focus: filter ? [...focus, typed(filter)] : focus, ignore };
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

  showEvent(event: string): void {
    const kind = this.kindOf(event);
    const { sort, reverse, folds, flameZoom, baseKey, within, withinKeys } = blankState;
    const fresh = { sort, reverse, folds, flameZoom, baseKey, within, withinKeys };
    this.go({ event, weight: usualWeight(kind), ...this.layoutOf(kind), ...fresh });
  }

  /** Without a layout, it goes back to the usual one. */
  setLayout(chosen?: Layout): void {
    if (chosen) this.settings.layouts.set(this.state.event, chosen);
    else this.settings.layouts.delete(this.state.event);
    this.remember();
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
    this.remember();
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
      : { ...blankState, ...this.info.start };
    const kind = this.kindOf(state.event);
    const layout = fitted(state, kind);
    return {
      ...state,
      ...(layout.by.length > 0 ? layout : this.layoutOf(kind)),
      event: kind.name,
      weight: kind.weights.includes(state.weight) ? state.weight : usualWeight(kind),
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

  private remember(): void {
    const settings = settingsText(this.settings);
    this.saving = this.saving.then(() => this.attempt(ask('remember', { settings })));
  }
}
