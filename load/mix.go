package load

// mixer deals starts out to scenarios by weight. It is a smooth weighted round
// robin: 3:1 goes a, a, b, a, so that any stretch of the run has the whole mix.
type mixer struct {
	scenarios []Scenario
	credit    []int
	dealt     []int64
}

func newMixer(scenarios []Scenario) mixer {
	return mixer{scenarios, make([]int, len(scenarios)), make([]int64, len(scenarios))}
}

// next returns the scenario of the next start, and how many it has had before.
func (m *mixer) next() (scenario int, sequence int64) {
	total := 0
	for i := range m.scenarios {
		total += m.scenarios[i].Weight
		m.credit[i] += m.scenarios[i].Weight
		if m.credit[i] > m.credit[scenario] {
			scenario = i
		}
	}
	m.credit[scenario] -= total
	m.dealt[scenario]++
	return scenario, m.dealt[scenario] - 1
}
