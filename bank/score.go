package bank

import (
	"encoding/binary"
	"math"
)

// columnWeights are the title's and the body's.
var columnWeights = [...]float64{2, 1}

// matchInfo is FTS4's matchinfo in the format 'pcnalx', a run of 32-bit numbers: the counts
// of terms, columns and rows; each column's mean length; its length in this row; and
// for each term and column, its hits here, its hits in all, and the rows that it hits.
type matchInfo []byte

// The layout of a matchInfo, counted in numbers.
const (
	columns       = len(columnWeights)
	rowCountAt    = 2
	meanLengthsAt = 3
	lengthsAt     = meanLengthsAt + columns
	termsAt       = lengthsAt + columns
	perColumn     = 3
	perTerm       = perColumn * columns
)

const numberBytes = 4

func (m matchInfo) number(i int) float64 {
	return float64(binary.NativeEndian.Uint32(m[numberBytes*i:]))
}

// terms goes by the length, so that no index is out of range whatever the first number says.
func (m matchInfo) terms() int { return (len(m)/numberBytes - termsAt) / perTerm }

func (m matchInfo) hits(term, column int) (inThisRow, rowsHit float64) {
	at := termsAt + term*perTerm + column*perColumn
	return m.number(at), m.number(at + 2)
}

// bm25 scores a row, which FTS4 does not do itself.
func (m matchInfo) bm25() (score float64) {
	const k1, b = 1.2, 0.75 // the usual values
	for term := range m.terms() {
		var frequency, rowsWithTerm float64
		for column, weight := range columnWeights {
			hits, rowsHit := m.hits(term, column)
			length := m.number(lengthsAt + column)
			meanLength := max(m.number(meanLengthsAt+column), 1)
			frequency += weight * hits / (1 - b + b*length/meanLength)
			rowsWithTerm = max(rowsWithTerm, rowsHit)
		}
		if frequency > 0 {
			rarity := math.Log(1 + (m.number(rowCountAt)-rowsWithTerm+0.5)/(rowsWithTerm+0.5))
			score += rarity * frequency / (frequency + k1)
		}
	}
	return score
}
