/** Clients choose the names, so there must be an end to them. */
const MAX_NOTICES = 256;

/** Makes the `onPassedOver` of all of a server's requests, which gives one notice for each thing. */
export function passedOverNotices(onNotice: (message: string) => void): (what: string) => void {
  const told = new Set<string>();
  return (what) => {
    if (told.size >= MAX_NOTICES || told.has(what)) return;
    told.add(what);
    const last = told.size === MAX_NOTICES ? "; no more of these will be logged" : "";
    onNotice(`passing over ${what} in this request and in later ones${last}`);
  };
}
