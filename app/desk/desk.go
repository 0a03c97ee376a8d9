// Package desk is what the owner sees of the review: the walk through the queue on a terminal, and the
// layouts, searches and history that the walk shares with the commands of genie-bank-review.
//
// A stranger's text reaches the terminal only with its control characters spelled out. The walk offers
// approval only once all that would be admitted has been on the screen.
package desk

import (
	"fmt"

	"genie/internal/agentqueue"
	"genie/internal/printable"
)

// ShortID is as much of an id as a list shows. The ids of genie-agent differ only at their ends.
func ShortID(id string) string {
	if agentqueue.IsID(id) {
		return id
	}
	return fmt.Sprintf("%.12s", id)
}

// Cell makes a stranger's text fit for a table.
func Cell(text string) string { return fmt.Sprintf("%.100s", printable.Line(text)) }
