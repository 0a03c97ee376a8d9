package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"genie/internal/testbed"
)

// world is a fake Internet: every dial is recorded, and lands on one loopback server.
type world struct {
	mu      sync.Mutex
	answers []string // for successive lookups; the last one repeats
	dialled []string
	server  *httptest.Server
}

const public = "203.0.113.7"

func (w *world) session(t *testing.T, allow ...string) *Session {
	t.Helper()
	list, err := ParseAllowlist(allow)
	testbed.Check(t, err)
	if w.server == nil {
		w.server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if to := r.URL.Query().Get("to"); to != "" {
				http.Redirect(rw, r, to, http.StatusFound)
			}
			fmt.Fprint(rw, "hello ", r.Host)
		}))
	}
	t.Cleanup(w.server.Close)
	return Policy{
		Allow: list,
		Resolve: func(context.Context, string) (addrs []netip.Addr, _ error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			answer := public
			if len(w.answers) > 0 {
				answer = w.answers[0]
			}
			if len(w.answers) > 1 {
				w.answers = w.answers[1:]
			}
			for field := range strings.FieldsSeq(answer) {
				addrs = append(addrs, netip.MustParseAddr(field))
			}
			if len(addrs) == 0 {
				return nil, errors.New("no such host")
			}
			return addrs, nil
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.dialled = append(w.dialled, address)
			return new(net.Dialer).DialContext(ctx, "tcp", w.server.Listener.Addr().String())
		},
	}.NewSession()
}

func (w *world) dials() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.dialled)
}

func serve(t *testing.T, s *Session) (address string) {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	go s.Serve(t.Context(), l)
	return l.Addr().String()
}

// ask sends raw bytes to the proxy, and returns all that comes back.
func ask(t *testing.T, proxy, request string) string {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", proxy)
	testbed.Check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, request)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func get(target string) string {
	return "GET " + target + " HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n"
}

// connect does not wait for the tunnel before it sends a request through.
func connect(target string) string {
	return "CONNECT " + target + " HTTP/1.1\r\nHost: allowed.test\r\nConnection: close\r\n\r\n" + get("/")
}

func denied(s *Session) (targets []string) {
	for _, d := range s.Denials() {
		targets = append(targets, d.Target)
	}
	return targets
}

func TestOneVerdictForOneHost(t *testing.T) {
	var w world
	proxy := serve(t, w.session(t, "Allowed.test.", "*.wild.test", "port.test:8443", "127.0.0.1:9", "[::1]:9"))
	for target, allowed := range map[string]bool{
		"allowed.test:443": true, "ALLOWED.Test:443": true, "allowed.test.:443": true, "a.b.wild.test:443": true,
		"port.test:8443": true, "127.0.0.1:9": true, "[::1]:9": true, "[::ffff:127.0.0.1]:9": true, "[0::1]:9": true,

		"allowed.test:80": false, "allowed.test": false, "notallowed.test:443": false, "sub.allowed.test:443": false,
		"allowed.test.evil.test:443": false, "wild.test:443": false, "notwild.test:443": false, ".wild.test:443": false,
		"port.test:443": false, "allowed.test..:443": false, "[allowed.test]:443": false, "allowed.test\x00:443": false,
		"evil.test\x00.wild.test:443": false, "evil.test%00.wild.test:443": false, "evil.test/.wild.test:443": false,
		"allowed.test:443@evil.test:443": false, "evil.test@allowed.test:443": false, "\u212a.wild.test:443": false,
		"allowed.test:65979": false, "allowed.test:+443": false,
		"127.0.0.1:10": false, "127.1:9": false, "2130706433:9": false, "0x7f.0.0.1:9": false, "[::1%lo]:9": false,
	} {
		before := len(w.dials())
		answer := ask(t, proxy, connect(target))
		if dialled := len(w.dials()) > before; strings.Contains(answer, "hello") != allowed || dialled != allowed {
			t.Errorf("%q: dialled %t, answer %q", target, dialled, answer)
		}
	}
}

func TestEmptyAllowlistDeniesEverythingAndSaysWhat(t *testing.T) {
	var w world
	s := w.session(t)
	proxy := serve(t, s)
	for _, request := range []string{
		connect("A.test.:443"), connect("a.test:443"), get("http://b.test/"), get("ftp://c.test:21/"),
	} {
		if answer := ask(t, proxy, request); !strings.HasPrefix(answer, "HTTP/1.1 403") {
			t.Errorf("%q: %q", request, answer)
		}
	}
	if want := []string{"a.test:443", "b.test:80", "c.test:21"}; !slices.Equal(denied(s), want) || len(w.dials()) > 0 {
		t.Errorf("denied %q, dialled %q", denied(s), w.dials())
	}
	for i := range 2 * maxDenials {
		ask(t, proxy, connect(fmt.Sprintf("h%d.test:443", i)))
	}
	if len(denied(s)) != maxDenials {
		t.Errorf("%d denials are kept", len(denied(s)))
	}
}

func TestPlainHTTPGoesToTheURLsHost(t *testing.T) {
	var w world
	answer := ask(t, serve(t, w.session(t, "allowed.test:80")), get("http://allowed.test/"))
	if !strings.Contains(answer, "hello allowed.test") || !slices.Equal(w.dials(), []string{public + ":80"}) {
		t.Errorf("dialled %q, answer %q", w.dials(), answer)
	}
}

// stallingConn stands for a thread that loses the CPU just after it has sent the end of a request.
type stallingConn struct {
	net.Conn
	resume <-chan struct{}
}

func (c stallingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if strings.HasSuffix(string(p), "done") {
		<-c.resume
	}
	return n, err
}

func TestAnAnswerThatOvertakesItsRequestArrivesWhole(t *testing.T) {
	answered := make(chan struct{})
	pack := strings.Repeat("pack", 1<<20)
	w := world{server: httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(rw).Flush()
		<-answered
		fmt.Fprint(rw, pack)
	}))}
	s := w.session(t, "allowed.test:80")
	dial := s.policy.Dial
	s.policy.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		return stallingConn{conn, answered}, err
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: serve(t, s)})}}
	body := strings.NewReader("done")
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://allowed.test/", body)
	testbed.Check(t, err)
	resp, err := client.Do(req)
	close(answered)
	testbed.Check(t, err)
	defer resp.Body.Close()
	if got, err := io.ReadAll(resp.Body); string(got) != pack {
		t.Errorf("%d of %d bytes: %v", len(got), len(pack), err)
	}
}

func TestARefusedBodyEndsItsConnection(t *testing.T) {
	var w world
	const request = "POST http://denied.test/ HTTP/1.1\r\nHost: denied.test\r\nContent-Length: 4\r\n\r\nbody"
	answer := ask(t, serve(t, w.session(t)), request)
	if !strings.Contains(answer, "403 Forbidden") || !strings.Contains(answer, "Connection: close") {
		t.Errorf("answer %q", answer)
	}
}

func TestPrivateAddressesAreRefused(t *testing.T) {
	for _, answer := range []string{
		"127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", public + " 10.0.0.1",
	} {
		w := world{answers: []string{answer}}
		s := w.session(t, "allowed.test")
		ask(t, serve(t, s), connect("allowed.test:443"))
		if len(w.dials()) > 0 || len(denied(s)) != 1 {
			t.Errorf("%s: dialled %q, denied %q", answer, w.dials(), denied(s))
		}
	}
}

func TestTheAddressThatWasCheckedIsTheOneDialled(t *testing.T) {
	w := world{answers: []string{public, "127.0.0.1"}}
	s := w.session(t, "allowed.test")
	proxy := serve(t, s)
	first := ask(t, proxy, connect("allowed.test:443"))
	second := ask(t, proxy, connect("allowed.test:443"))
	onlyFirstPassed := strings.Contains(first, "hello") && strings.Contains(second, "private address")
	if !onlyFirstPassed || !slices.Equal(w.dials(), []string{public + ":443"}) {
		t.Errorf("dialled %q; answers %q and %q", w.dials(), first, second)
	}
}

func TestAHostThatIsDownIsNotADenial(t *testing.T) {
	w := world{answers: []string{""}}
	s := w.session(t, "allowed.test")
	answer := ask(t, serve(t, s), connect("allowed.test:443"))
	if !strings.HasPrefix(answer, "HTTP/1.1 502") || len(denied(s)) > 0 {
		t.Errorf("denied %q, answer %q", denied(s), answer)
	}
}

func TestEachRedirectIsJudged(t *testing.T) {
	var w world
	client := http.Client{Transport: w.session(t, "allowed.test:80")}
	const redirecting = "http://allowed.test/?to=http://evil.test/"
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, redirecting, nil)
	testbed.Check(t, err)
	_, err = client.Do(req) //nolint:bodyclose // it must fail
	if d, ok := errors.AsType[*DeniedError](err); !ok || d.Target != "evil.test:80" || len(w.dials()) != 1 {
		t.Errorf("dialled %q, %v", w.dials(), err)
	}
}

func TestCompanyProxyCarriesAllowedTrafficOnly(t *testing.T) {
	seen := make(chan string, 10)
	company := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		conn, _, _ := http.NewResponseController(rw).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nhello")
		if r.Method == http.MethodConnect {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
		}
	}))
	// Outside names do not resolve, as is usual behind such a proxy.
	w := world{answers: []string{""}, server: company}
	s := w.session(t, "allowed.test", "allowed.test:80")
	s.policy.Upstream = func(*url.URL) (*url.URL, error) {
		return &url.URL{Scheme: "http", Host: "company.test:3128", User: url.UserPassword("a", "b")}, nil
	}
	proxy := serve(t, s)
	ask(t, proxy, connect("evil.test:443"))
	ask(t, proxy, get("http://evil.test/"))
	for request, want := range map[string]string{
		connect("allowed.test:443"):  "CONNECT allowed.test:443 Basic YTpi",
		get("http://allowed.test/x"): "GET http://allowed.test/x Basic YTpi",
	} {
		answer := ask(t, proxy, request)
		if got := <-seen; got != want || !strings.Contains(answer, "hello") {
			t.Errorf("the company proxy saw %q, want %q; answer %q", got, want, answer)
		}
	}
	if !slices.Equal(w.dials(), []string{"company.test:3128", "company.test:3128"}) {
		t.Errorf("dialled %q", w.dials())
	}
}

func TestBadEntriesAreNamed(t *testing.T) {
	for _, entry := range []string{
		"", "*", "*.", "https://a.test", "a.test/path", "a.test:0", "a.test:http",
		"a b", "a.*.test", "*.10.0.0.1", "::1",
	} {
		_, err := ParseAllowlist([]string{entry})
		if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", entry)) {
			t.Errorf("%q: %v", entry, err)
		}
	}
}
