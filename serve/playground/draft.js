// Keeps the visitor's own code for as long as the tab lives, through reloads and visits to other pages.

/** Each edit of an example starts a new draft. `shown` is the place of the one in the editor, if one is. */
export const kept = JSON.parse(sessionStorage.getItem("drafts")) ?? { drafts: [], shown: null };

export function keep() {
  try {
    sessionStorage.setItem("drafts", JSON.stringify(kept));
  } catch {
    // They are too large to store, and last only until the page is left.
  }
}
