import { Monitor, Moon, Sun } from "lucide-react";
import { type ReactNode, useState } from "react";

const STORED = "berth.theme";
const THEMES = {
  system: { icon: Monitor, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;
type Theme = keyof typeof THEMES;

export function storedTheme(): Theme {
  const stored = localStorage.getItem(STORED);
  return stored === "light" || stored === "dark" ? stored : "system";
}

export function applyTheme(theme: Theme): void {
  document.documentElement.style.colorScheme = theme === "system" ? "" : theme;
}

export function ThemeButton(): ReactNode {
  const [theme, setTheme] = useState(storedTheme);
  const { icon: Icon, next } = THEMES[theme];
  const label = `Theme: ${theme}. Switch to ${next}`;
  function change(): void {
    localStorage.setItem(STORED, next);
    applyTheme(next);
    setTheme(next);
  }
  return (
    <button type="button" className="quiet icon" aria-label={label} title={label} onClick={change}>
      <Icon />
    </button>
  );
}
