import type { Layout } from './layouts';

/** What is remembered between runs. The server keeps it as text. */
export interface Settings {
  theme?: 'light' | 'dark';
  /** By kind of event. */
  layouts: Map<string, Layout>;
}

function texts(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

/** Whatever is wrong in the text is left out. */
export function parseSettings(text: string): Settings {
  const settings: Settings = { layouts: new Map() };
  try {
    const saved = JSON.parse(text) as { theme?: unknown; layouts?: Record<string, Layout> };
    if (saved.theme === 'light' || saved.theme === 'dark') settings.theme = saved.theme;
    for (const [event, { by, columns }] of Object.entries(saved.layouts ?? {})) {
      settings.layouts.set(event, { by: texts(by), columns: texts(columns) });
    }
  } catch {
    // Nothing was saved yet, or the file was edited badly.
  }
  return settings;
}
