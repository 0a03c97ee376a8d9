package gate

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"genie/app/agent"
	"genie/app/config"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review/screen"
)

// The standard library's lenient reading stands for the other side's.
type lenient struct {
	Method string
	Params struct{ ApprovalPolicy, Cwd string }
}

func FuzzRelay(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"method":"thread/start","params":{"approvalPolicy":"x","cwd":"/"}}`,
		`{"Method":"turn/start","paramſ":{"CWD":"/"}}`,
		`{"method":"turn/start","params":null}`,
		`{"method":"turn/start","params":[]}`,
		`{"method":"a","METHOD":"thread/start"}`,
		`{"id":1,"method":"item/fileChange/requestApproval"}`,
		`{"id":1,"result":{}}`,
		`{} {}`,
		"\ufeff{}",
		`{"method":"item/completed","params":{"item":{"type":"commandExecution","command":["a",1]}}}`,
	} {
		f.Add([]byte(seed))
	}
	g := Gate{
		Host:   agent.Host{},
		Policy: Policy{ApprovalPolicy: "never", Sandbox: config.ReadOnly},
		Screen: screen.New(screen.Options{}),
		Warn:   func(error) {},
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var backend, runtime bytes.Buffer
		r := &relay{Gate: g, dir: "/work", backend: lineWriter{w: &backend}, runtime: lineWriter{w: &runtime}}
		testbed.Check(t, r.fromBackend(t.Context(), line))
		var got lenient
		_ = json.Unmarshal(runtime.Bytes(), &got)
		malformed := runtime.Len() > 0 && !json.Valid(runtime.Bytes())
		starts := got.Method == "thread/start" || got.Method == "turn/start"
		underPolicy := got.Params.ApprovalPolicy == "never" && got.Params.Cwd == "/work"
		if malformed || (starts && !underPolicy) {
			t.Errorf("the runtime got %s", &runtime)
		}
		backend.Reset()
		testbed.Check(t, r.fromRuntime(t.Context(), line))
		got = lenient{}
		_ = json.Unmarshal(backend.Bytes(), &got)
		altered := backend.Len() > 0 && !bytes.HasPrefix(backend.Bytes(), line)
		if strings.HasSuffix(got.Method, "/requestApproval") || altered {
			t.Errorf("the backend got %s", &backend)
		}
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestALineWithNoEndIsRefused(t *testing.T) {
	testbed.WantError(t, eachLine(endless{}, func([]byte) error { return io.ErrUnexpectedEOF }), fault.Limit, "64 MiB")
}
