package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"genie/app/config"
	"genie/internal/jsonobject"
)

// Policy is what the owner chose.
type Policy struct {
	ApprovalPolicy string   // when the runtime asks
	Sandbox        string   // whether the directory can be written
	Approvals      []string // the kinds of request that the backend may answer
}

// approval is a kind of request for permission, and the answer that declines it.
type approval struct{ kind, decline string }

var approvals = map[string]approval{
	"item/commandExecution/requestApproval": {config.ApproveCommandExecution, `{"decision":"decline"}`},
	"item/fileChange/requestApproval":       {config.ApproveFileChange, `{"decision":"decline"}`},
	"item/permissions/requestApproval":      {config.ApprovePermissions, `{"permissions":{}}`},
	"mcpServer/elicitation/request":         {config.ApproveElicitation, `{"action":"decline"}`},
	// Releases disagree on how these two spell a denial, and all know an abort.
	"execCommandApproval": {config.ApproveCommandExecution, `{"decision":"abort"}`},
	"applyPatchApproval":  {config.ApproveFileChange, `{"decision":"abort"}`},
}

// approvalOf also knows a request for approval of a later release, which no policy allows.
func approvalOf(method string) (approval, bool) {
	a, known := approvals[method]
	return a, known || strings.HasSuffix(method, "/requestApproval")
}

// reconfiguring are the requests, and the families of them, that would change the runtime's set-up or tools.
var reconfiguring = []string{
	"config/value/write", "config/batchWrite", "config/mcpServer/",
	"experimentalFeature/enablement/", "externalAgentConfig/import",
	"modelProvider/config/", "modelProvider/default/",
	"plugin/install", "marketplace/", "skills/config/", "skills/extraRoots/",
	"environment/add", "thread/environment/",
	"remoteControl/enable", "remoteControl/pairing/",
	"thread/approveGuardianDeniedAction",
	// The first protocol, whose policy is spelled otherwise.
	"newConversation", "resumeConversation", "forkConversation", "sendUserTurn",
}

// governed are the parameters that are the owner's to choose.
var governed = []string{
	"approvalPolicy", "approvalsReviewer", "sandbox", "sandboxPolicy", "permissions", "permissionProfile",
	"config", "cwd", "runtimeWorkspaceRoots", "environments", "selectedCapabilityRoots",
	"modelProvider", "useSearchMcp",
}

// externalSandbox keeps Codex from building its own sandbox,
// which it cannot do inside the one that enforces the policy.
const externalSandbox = `{"type":"externalSandbox","networkAccess":"restricted"}`

// backendCommand runs a command of the backend's own, outside any thread.
const backendCommand = "command/exec"

// parameters returns what a method must be sent with, or nil if it bears no policy.
func (p Policy) parameters(method, dir string) object {
	forced := object{
		"approvalPolicy":    encode(p.ApprovalPolicy),
		"approvalsReviewer": encode("user"),
		"cwd":               encode(dir),
	}
	switch method {
	case "thread/start", "thread/resume", "thread/fork":
		forced["sandbox"] = encode(p.Sandbox)
		forced["config"] = json.RawMessage(`{"web_search":"disabled"}`)
	case "turn/start", "thread/settings/update":
		forced["sandboxPolicy"] = json.RawMessage(externalSandbox)
	case backendCommand:
		return object{"sandboxPolicy": json.RawMessage(externalSandbox)}
	case "turn/settings/update":
		return object{"approvalsReviewer": encode("user")}
	default:
		return nil
	}
	return forced
}

// govern returns a line from the backend as the runtime may have it, or why it may not.
func (p Policy) govern(m message, line []byte, dir string) (_ []byte, err error) {
	if slices.ContainsFunc(reconfiguring, func(prefix string) bool { return strings.HasPrefix(m.method, prefix) }) {
		return nil, errors.New("the runtime's configuration is the operator's; change [gate] instead")
	}
	forced := p.parameters(m.method, dir)
	if forced == nil {
		return line, nil
	}
	params := object{}
	if m.params != nil && string(m.params) != "null" {
		if params, err = jsonobject.Read(m.params); err != nil {
			return nil, fmt.Errorf("its params: %w", err)
		}
	}
	for _, key := range governed {
		if key == "cwd" && m.method == backendCommand {
			continue // the backend says where its own command runs
		}
		params.Take(key)
	}
	maps.Copy(params, forced)
	whole := object{"method": encode(m.method), "params": encode(params)}
	maps.Copy(whole, m.rest)
	if m.id != nil {
		whole["id"] = m.id
	}
	return encode(whole), nil
}
