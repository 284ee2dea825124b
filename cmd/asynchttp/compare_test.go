package main

import (
	"cmp"
	"os"
	"testing"
)

func TestCompareShowsTwoRunsAndGatesOnTheirChange(t *testing.T) {
	old, oldErr := os.ReadFile("../../load/testdata/format1.json")
	mix, mixErr := os.ReadFile("../../load/testdata/format2.json")
	if err := cmp.Or(oldErr, mixErr); err != nil {
		t.Fatal(err)
	}
	s := newShell(t, "old.json", string(old), "mix.json", string(mix))
	url := s.server(downAtDown).URL
	s.run(0, "load -n5 -o new.json "+url)
	s.write("most.txt", url+"\n"+url+"/down\n"+url+"/down")
	s.run(1, "load -n3 -o broken.json most.txt")

	s.run(1, "report old.json --html old.html --csv old.csv --junit old.xml").prints("59.6 requests/s", "28 failed", "× status")
	s.run(0, "report mix.json --html mix.html").prints("Iterations by scenario", "browse.http 1 10 0", "shop.http/search 30 0")
	expectIn(t, s.read("mix.html"), "shop.http, weight 3", "has items")
	s.run(0, "compare old.json new.json --html c.html").prints("old.json: shop", "Errors 19.0% 0% -19.02 pt better", "different loads", "format 1")
	expectIn(t, s.read("c.html"), "asynchttp comparison", "Latency p95", `"label":"old"`)
	s.run(0, "compare new.json new.json --threshold p99<+10% --threshold rps>-5%").prints("Met p99<+10% (+0%,", "OK: 2 thresholds met")
	s.run(1, "compare new.json old.json --threshold errors<+1% --junit c.xml").prints("Missed errors<+1% (+19%, 0% to 19%)")
	expectIn(t, s.read("c.xml"), `name="errors&lt;+1%"`, "<failure")
	s.run(1, "compare new.json broken.json --threshold p99<+1h").prints("FAILED: in the new run most requests failed")

	s.run(0, "load -n2 --shard 0/2 -o shard.json "+url)
	s.refuses("shard 1/2 is missing", "compare new.json shard.json")
	s.refuses("two result files", "compare new.json")
	s.refuses("needs its sign", "compare old.json new.json --threshold p99<10%")
	s.refuses("would overwrite an input", "compare old.json new.json --html new.json")
}
