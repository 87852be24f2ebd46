#!/bin/sh
# curl fetches 8 KiB from a node server on the loopback: 2,000 times over one connection, and 500
# times over a new one each.
node - <<'END' | {
const page = Buffer.alloc(8192, "x");
const server = require("http").createServer((request, response) => {
  response.end(page);
  if (request.url === "/last") server.close();
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
END
	read -r port
	site=http://127.0.0.1:$port
	bytes=$({
		curl -sSf "$site/[1-2000]"
		curl -sSf --header "Connection: close" "$site/[1-499]" "$site/last"
	} | wc -c)
	test "$bytes" = $((2500 * 8192))
}
