package egress

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"genie/internal/testbed"
)

// secureWorld has one https server, whose certificate is for example.com and is in the bundle.
func secureWorld(t *testing.T, answers ...string) (w *world, bundle string) {
	t.Helper()
	w = &world{answers: answers}
	w.server, bundle = testbed.ServeTLS(t, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(rw, r, to, http.StatusFound)
		}
	}))
	return w, bundle
}

func fetch(t *testing.T, p Policy, url string) error {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testbed.Check(t, err)
	client := http.Client{Transport: p.NewSession()}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func wantDenied(t *testing.T, err error, forItsAddress bool) {
	t.Helper()
	if d, ok := errors.AsType[*DeniedError](err); !ok || d.PrivateAddress() != forItsAddress {
		t.Errorf("got %v; want a denial, with PrivateAddress %t", err, forItsAddress)
	}
}

func TestASessionTrustsThePolicysBundle(t *testing.T) {
	w, bundle := secureWorld(t)
	p := w.session(t, "example.com").policy
	empty := filepath.Join(testbed.Write(t, t.TempDir(), testbed.Files{"empty": ""}), "empty")
	for file, trusted := range map[string]bool{bundle: true, "": false, empty: false, empty + ".absent": false} {
		p.CABundle = file
		if err := fetch(t, p, "https://example.com/"); (err == nil) != trusted {
			t.Errorf("with %q: %v", file, err)
		}
	}
}

func TestAnyPublicHostAllowsOnlyHTTPSToAName(t *testing.T) {
	w, bundle := secureWorld(t)
	p := w.session(t).policy
	p.CABundle = bundle
	testbed.Check(t, fetch(t, p.AnyPublicHost(), "https://example.com/"))
	wantDenied(t, fetch(t, p, "https://example.com/"), false)
	for _, url := range []string{
		"http://example.com/", "http://example.com:443/", "https://example.com:8443/", "https://" + public,
	} {
		before := len(w.dials())
		wantDenied(t, fetch(t, p.AnyPublicHost(), url), false)
		wantDenied(t, fetch(t, p.AnyPublicHost(), "https://example.com/?to="+url), false)
		if dialled := w.dials()[before:]; !slices.Equal(dialled, []string{public + ":443"}) {
			t.Errorf("%s: dialled %q", url, dialled)
		}
	}
}

func TestAnyPublicHostNeedsEveryAddressToBePublic(t *testing.T) {
	company := func(*url.URL) (*url.URL, error) { return &url.URL{Scheme: "http", Host: "company.test:3128"}, nil }
	for _, c := range []struct {
		answer   string
		upstream func(*url.URL) (*url.URL, error)
	}{{"10.0.0.1", nil}, {public + " 10.0.0.2", nil}, {"10.0.0.1", company}, {"", company}} {
		t.Run(fmt.Sprint(c.answer, c.upstream != nil), func(t *testing.T) {
			w, _ := secureWorld(t, c.answer)
			// A listed address serves listed names alone.
			p := w.session(t, "10.0.0.1:443").policy.AnyPublicHost()
			p.Upstream = c.upstream
			wantDenied(t, fetch(t, p, "https://example.com/"), c.answer != "")
			if len(w.dials()) > 0 {
				t.Errorf("dialled %q", w.dials())
			}
		})
	}
}
