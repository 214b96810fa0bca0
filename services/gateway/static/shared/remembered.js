// Small things that this browser keeps for the next visit, if it lets a page keep anything.

/** @param {string} key */
export function remembered(key) {
  return {
    read() {
      try {
        return localStorage.getItem(key);
      } catch {
        return null;
      }
    },
    /** @param {string} text */
    write(text) {
      try {
        localStorage.setItem(key, text);
      } catch {
        // Storage is blocked or full, so it will have to be given again.
      }
    },
  };
}
