package terminal

import (
	"fmt"
	"math"
	"slices"
)

// history is a figure's latest values, oldest first.
type history []float64

// longestHistory is half an hour of a live view.
const longestHistory = 3600

func (h *history) add(value float64) {
	*h = append((*h)[max(0, len(*h)-longestHistory+1):], value)
}

// chartRow is one line of a chart.
type chartRow struct{ axis, bars string }

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// chart draws the values as bars. Where there are more of them than columns,
// join makes one bar of several.
func (h history) chart(columns, rows int, join func([]float64) float64, format func(float64) string) []chartRow {
	const axisWidth = 10
	bars := make([]float64, columns-axisWidth)
	i := 0
	for values := range slices.Chunk(h, max(1, (len(h)+len(bars)-1)/len(bars))) {
		bars[i] = join(values)
		i++
	}
	top := slices.Max(bars)
	chart := make([]chartRow, rows)
	for row := range chart {
		line := make([]rune, len(bars))
		for column, value := range bars {
			height := 0
			if value > 0 {
				height = int(math.Ceil(value / top * float64(8*rows)))
			}
			line[column] = eighths[min(max(height-8*(rows-1-row), 0), 8)]
		}
		label := ""
		if top > 0 && (row == 0 || row == rows/2) {
			label = format(top * float64(rows-row) / float64(rows))
		}
		chart[row] = chartRow{fmt.Sprintf("%*.[1]*s│", axisWidth-1, label), string(line)}
	}
	return chart
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
