package audit

// Declared reports whether it is a call of a declared tool.
func (r Record) Declared() bool { return r.Kind == ToolCall }

// Undeclared reports whether a runtime did it by its own means.
func (r Record) Undeclared() bool {
	switch r.Kind {
	case WebSearch, CommandExecution, MCPToolCall, RequestApproval, FileChange, OtherTool:
		return true
	case Egress:
		return r.Run != ""
	default:
		return false
	}
}

// Settle leaves one record for each call: where it began, with how it last stood.
func Settle(records []Record) []Record {
	type call struct {
		run, id string
		kind    Kind
	}
	settled := []Record{}
	at := map[call]int{} // where in settled each call last began
	for _, r := range records {
		key := call{r.Run, r.Call, r.Kind}
		if i, seen := at[key]; seen && r.Call != "" && settled[i].Outcome == "started" {
			r.Time = settled[i].Time
			settled[i] = r
			continue
		}
		at[key] = len(settled)
		settled = append(settled, r)
	}
	return settled
}
