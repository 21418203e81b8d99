/** The URL that an address stands for. What is no URL stays as it is, for the tool to refuse. */
export function pageAddress(given: string): string {
  const address = given.trim();
  // Models leave out the scheme, as people do.
  const hasNoScheme = /^[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)/.test(address);
  return URL.parse(hasNoScheme ? `https://${address}` : address)?.href ?? address;
}
