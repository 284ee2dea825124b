// Bench compares asynchttp with other HTTP clients, and judges it against the
// project's targets. It needs Linux, two cores and 20,000 descriptors:
//
//	cd test/peers && go run ./bench
//	go run ./bench -list
//	go run ./bench -rows '^get$' -clients 'Execute$|fasthttp' -rounds 3 -profile /tmp/prof
//
// The servers run on one core. Each measurement is a fresh process on the other,
// which warms up and is then timed. A row's clients take turns, round after
// round, and each figure is the median of its rounds. Every client sends the
// same requests and checks each status and length; one failure fails the row.
// The tables go to standard output as Markdown. A client that uses well under
// 100% of its core is waiting for the server, so compare CPU for each request.
// Memory and allocations are the whole process's, the harness's included.
//
// nginx and tinyproxy are required. The other programs are optional, and are
// reported as absent where they are not on PATH:
//
//	apt-get install nginx tinyproxy
//	apt-get install nghttp2-client wrk hey default-jdk-headless libhttpasyncclient-java
//	go install github.com/tsenart/vegeta/v12@v12.13.0
//	go install github.com/codesenberg/bombardier@v1.2.6
//	micromamba install -c conda-forge k6
//
// The exit status is 1 if a request failed. A missed target does not change it.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/asynchttp/asynchttp/test/peers/internal/server"
)

type options struct {
	rows, clients regexp.Regexp
	rounds        int
	roundsGiven   bool
	round         time.Duration
	profileDir    string
}

func main() {
	log.SetFlags(0)
	var o options
	all := regexp.MustCompile("")
	flag.TextVar(&o.rows, "rows", all, "run the rows whose name matches this `regexp`")
	flag.TextVar(&o.clients, "clients", all, "run the clients whose name matches this `regexp`")
	flag.IntVar(&o.rounds, "rounds", 5, "measurements of each client in each row; slow rows take fewer unless this is given")
	flag.DurationVar(&o.round, "time", 800*time.Millisecond, "length of a timed measurement; a quarter as much warms up")
	flag.StringVar(&o.profileDir, "profile", "", "write CPU and allocation profiles of asynchttp's processes to this `directory`")
	list := flag.Bool("list", false, "list the rows and their clients")
	child := flag.String("child", "", "internal: make the one measurement that this JSON describes")
	origin := flag.String("origin", "", "internal: be the Go server that this JSON describes")
	flag.Parse()
	flag.Visit(func(f *flag.Flag) { o.roundsGiven = o.roundsGiven || f.Name == "rounds" })

	var err error
	switch {
	case flag.NArg() > 0 || o.rounds < 1 || o.round <= 0:
		flag.Usage()
		os.Exit(2)
	case *list:
		printRows(os.Stdout, o.selected())
	case *child != "":
		err = runChild(*child)
	case *origin != "":
		err = runOrigin(*origin)
	default:
		err = o.run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// selected returns the rows to run, with only the cells to run.
func (o *options) selected() []row {
	var rows []row
	for _, r := range table() {
		r.cells = slices.DeleteFunc(r.cells, func(c cell) bool { return !o.clients.MatchString(c.name) })
		if o.rows.MatchString(r.name) && len(r.cells) > 0 {
			rows = append(rows, r)
		}
	}
	return rows
}

func (o *options) run() error {
	rows := o.selected()
	if len(rows) == 0 {
		return errors.New("nothing matches -rows and -clients; see -list")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := openLab(ctx)
	if err != nil {
		return err
	}
	defer l.Close()

	report := newReport(os.Stdout, o)
	for _, r := range rows {
		results := o.runRow(l, r)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		report.add(r, results)
	}
	return report.finish()
}

// runRow interleaves the row's cells, so that a drift in the machine's speed
// falls on all of them alike.
func (o *options) runRow(l *lab, r row) results {
	results := results{}
	for _, c := range r.cells {
		results[c.name] = &result{}
	}
	rounds := o.rounds
	if r.maxRounds > 0 && !o.roundsGiven {
		rounds = min(rounds, r.maxRounds)
	}
	for round := range rounds {
		for i := range r.cells {
			c := r.cells[(i+round)%len(r.cells)] // no client always goes first
			if res := results[c.name]; res.err == nil {
				res.add(l.measure(&job{
					Row: r.name, Cell: c.name, Site: l.site, Round: o.round, ProfileDir: o.profileDir, workload: c.work,
				}, c.client))
			}
		}
	}
	return results
}

// result holds the rounds of one cell, or the error that ended them.
type result struct {
	samples []sample
	err     error
}

// results holds a row's results by the names of its cells.
type results map[string]*result

func (r *result) add(s sample, err error) {
	r.samples, r.err = append(r.samples, s), err
}

func (r *result) absent() bool { return errors.Is(r.err, server.ErrMissing) }
func (r *result) failed() bool { return r.err != nil && !r.absent() }

// status says how many rounds stand behind the cell's figures, or why none do.
func (r *result) status() string {
	switch {
	case r.absent():
		return "absent"
	case r.failed():
		return string(failed)
	}
	return strconv.Itoa(len(r.samples))
}
