package load

import (
	"testing"
	"time"
)

func TestCompareJudgesChanges(t *testing.T) {
	const ms = time.Millisecond
	before := synthetic(Shard{0, 1}, 100*ms, ms, ms, ms, ms)
	after := synthetic(Shard{0, 1}, 125*ms, 1100*time.Microsecond, 1100*time.Microsecond, 1100*time.Microsecond, time.Second)
	for _, want := range []Verdict{
		{"p50<+11%", true, "+10%, 1ms to 1.1ms"},
		{"p50<=+10%", true, "+10%, 1ms to 1.1ms"},
		{"p50<+10%", false, "+10%, 1ms to 1.1ms"},
		{"p50<+50us", false, "+100µs, 1ms to 1.1ms"},
		{"rps>-5%", false, "-20%, 10/s to 8/s"},
		{"rps>-3", true, "-2/s, 10/s to 8/s"},
		{"errors<+30%", true, "+25%, 0% to 25%"},
		{"fast:max<+20%", true, "+10%, 1ms to 1.1ms"},
		{"slow:max<+20%", false, "no samples"},
		{"max<2s", true, "1s"},
	} {
		verdicts, err := Compare(before, after, want.Threshold)
		equal(t, "error", err, nil)
		equal(t, "verdict", verdicts[0], want)
	}
	for threshold, want := range map[string]string{"p99<10%": "needs its sign", "p99<+x%": "not a percentage", "p99<+5": "with a unit", "p99<+": "with a unit", "p99<+-5%": "not a percentage"} {
		_, err := Compare(before, after, threshold)
		refused(t, err, want)
	}
}

func FuzzCompare(f *testing.F) {
	for _, seed := range []string{"p99<+10%", "rps>-5%", "slow:errors<+1%", "max<=-1ms", "mean<+1e300%"} {
		f.Add(seed)
	}
	before, after := synthetic(Shard{0, 1}, time.Second, 0), synthetic(Shard{0, 1}, time.Second, time.Millisecond, time.Second)
	f.Fuzz(func(t *testing.T, text string) {
		if verdicts, err := Compare(before, after, text); err == nil {
			equal(t, "printable", printable(verdicts[0].Actual), verdicts[0].Actual)
		}
	})
}
