package load

import "math"

// A run's timeline has about as many points as a chart can show. A step's has
// fewer, since a result may hold many.
const (
	maxPoints     = 300
	maxStepPoints = 75
)

// Timeline is a run over time, in at most 300 points, or a step's in 75. The
// interval begins at one second, and doubles whenever the run outgrows it.
type Timeline struct {
	IntervalSeconds int64   `json:"interval_s"`
	Points          []Point `json:"points"`
}

// Point is the requests that ended, or were dropped, in one interval.
type Point struct {
	At       float64      `json:"at_s"`       // when it begins, in seconds from Result.Start
	Seconds  float64      `json:"duration_s"` // its length: the last one's differs
	Requests Counts       `json:"requests"`
	Latency  Distribution `json:"latency_ms"` // to two significant digits

	// BusySeconds adds up the time that starts were in flight in the interval.
	// A step's points leave it out.
	BusySeconds float64 `json:"busy_s,omitempty"`
}

// RPS returns the requests with a latency that ended in each second.
func (p Point) RPS() float64 { return p.Latency.perSecond(p.Seconds) }

// InFlight returns the mean number of starts in flight: requests of a list, or
// users of a scenario.
func (p Point) InFlight() float64 { return ratio(p.BusySeconds, p.Seconds) }

func (p *Point) add(more Point) {
	p.Requests.add(more.Requests)
	p.Latency = p.Latency.plus(more.Latency)
	p.BusySeconds += more.BusySeconds
}

// add puts more in the point that holds a second, keeping to a limit of points.
func (t *Timeline) add(second int64, more Point, limit int64) {
	t.IntervalSeconds = max(t.IntervalSeconds, 1)
	for second/t.IntervalSeconds >= limit {
		t.coarsen()
	}
	i := int(second / t.IntervalSeconds)
	for len(t.Points) <= i {
		t.Points = append(t.Points, Point{})
	}
	t.Points[i].add(more)
}

// absorb adds a timeline that began offset seconds after this one.
func (t *Timeline) absorb(other Timeline, offset float64, limit int64) {
	t.IntervalSeconds = max(t.IntervalSeconds, 1)
	for t.IntervalSeconds < other.IntervalSeconds {
		t.coarsen()
	}
	for _, point := range other.Points {
		t.add(int64(math.Round(offset+point.At)), point, limit)
	}
}

// coarsen doubles the interval, joining the points in pairs.
func (t *Timeline) coarsen() {
	joined := make([]Point, (len(t.Points)+1)/2)
	for i, p := range t.Points {
		joined[i/2].add(p)
	}
	t.IntervalSeconds, t.Points = 2*t.IntervalSeconds, joined
}

// fit makes the points cover a run of so many seconds, and gives them their
// times. A last sliver, whose rate would be noise, joins the point before it.
func (t *Timeline) fit(seconds float64, limit int64) {
	t.add(int64(seconds), Point{}, limit)
	interval := float64(t.IntervalSeconds)
	last := max(int(math.Round(seconds/interval)), 1) - 1
	for _, p := range t.Points[last+1:] {
		t.Points[last].add(p)
	}
	t.Points = t.Points[:last+1]
	for i := range t.Points {
		t.Points[i].At, t.Points[i].Seconds = float64(i)*interval, interval
	}
	t.Points[last].Seconds = seconds - t.Points[last].At
}
