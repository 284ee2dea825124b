package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// backends are servers that a measurement starts and kills in the Go server's
// process, so that they run on the servers' core.
type backends struct{ servers sync.Map }

func (b *backends) register(mux *http.ServeMux) {
	mux.HandleFunc("/backends/start/{delay}", b.start)
	mux.HandleFunc("/backends/kill/{addr}", b.kill)
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
}

// start answers with the address of a new server, whose replies take the delay.
func (b *backends) start(w http.ResponseWriter, r *http.Request) {
	delay, _ := time.ParseDuration(r.PathValue("delay"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	s := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		serveSmall(w, r)
	})}
	b.servers.Store(listener.Addr().String(), s)
	go func() { _ = s.Serve(listener) }()
	fmt.Fprint(w, listener.Addr())
}

// kill closes a server's listener and connections, as the end of its process would.
func (b *backends) kill(w http.ResponseWriter, r *http.Request) {
	s, found := b.servers.LoadAndDelete(r.PathValue("addr"))
	if !found {
		http.NotFound(w, r)
		return
	}
	s.(*http.Server).Close()
}

// askBackends makes a request of the Go server's backends.
func (j *job) askBackends(path string) (string, error) {
	resp, err := http.Post("http://"+j.Site.Addrs[originPlain]+"/backends/"+path, "", nil)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, text)
	}
	return string(text), err
}

func (j *job) startBackends(delays ...time.Duration) (addrs []string, err error) {
	for _, delay := range delays {
		addr, err := j.askBackends("start/" + delay.String())
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}
