// Where the reader is. It lives in the address, so that reloading, Back and a sent link all lead to the same place.

const PLACE_KEYS = ["kernel", "finding", "at", "line", "filter", "reason"];

class Place {
  constructor(onChange) {
    this.onChange = onChange;
    this.current = Place.inAddress();
    addEventListener("popstate", () => {
      this.current = Place.inAddress();
      onChange(this.current);
    });
  }

  static inAddress() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    return Object.fromEntries(PLACE_KEYS.map(key => [key, parameters.get(key) ?? ""]));
  }

  // A step that Back undoes.
  go(changes) {
    this.move(changes, address => history.pushState(null, "", address));
  }

  // A small move, such as a key press, which would only clutter the history.
  adjust(changes) {
    this.move(changes, address => history.replaceState(null, "", address));
  }

  move(changes, record) {
    this.current = { ...this.current, ...changes };
    this.onChange(this.current);
    const address = new URL(location.href);
    address.hash = new URLSearchParams(Object.entries(this.current).filter(([, value]) => value));
    if (address.href !== location.href) record(address);
  }
}
