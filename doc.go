// Package asynchttp is an asynchronous HTTP/1.1 and HTTP/2 client. A few workers
// drive non-blocking sockets, and a pool leases connections by route.
//
// One [Client] serves a whole program, and the zero [Config] works:
//
//	client, err := asynchttp.New(asynchttp.Config{})
//	if err != nil {
//		return err
//	}
//	defer client.Close()
//
//	response, err := client.Do(ctx, &asynchttp.Request{URL: "https://example.com/"})
//	if err != nil {
//		return err
//	}
//	fmt.Println(response.StatusCode, string(response.Body))
//
// # Ways to send
//
//   - [Client.Do] waits for the whole response.
//   - [Client.Execute] returns a future of it at once. Package future combines futures.
//   - [Client.ExecuteWith] also calls a [Handler], which can stream the body.
//   - [Client.ExecuteAll] runs any number of requests in constant memory.
//   - [Client.Open] returns the head, and a reader of the body.
//   - [Client.RoundTrip] puts the client under an http.Client, or any library that takes one.
//
// # Outcomes
//
// A 4xx or 5xx is a [Response]. A failure is an [*Error], which says how far the
// request came and whether a server may have acted on it.
//
// By default the client follows redirects, decodes compressed bodies and obeys
// the proxy variables. It keeps no cookies and makes no retries until [Config]
// says so. [Origin] holds the settings for one server, [Policy] and [Timeouts]
// those for one request, and [Hooks] lets a program take part in each.
package asynchttp
