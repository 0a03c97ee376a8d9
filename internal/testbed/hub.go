package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// hubHosts are the names that a [Hub] has a certificate for.
var hubHosts = []string{
	"github.com", "api.github.com", "gitlab.com", "git.sr.ht", "git.example.test", "api.git.example.test",
}

// Hub plays GitHub, GitLab, sourcehut and plain servers on loopback: git over HTTPS, archives, the API calls that
// Nix makes, and files. Plain Nix reaches it by a proxy that leads every name to it, so none is ever looked up.
// The worker reaches it by its own address, where /HOST/PATH stands for https://HOST/PATH.
type Hub struct {
	tb          testing.TB
	dir         string
	pages       sync.Map // of http.HandlerFunc, by host and path
	site, proxy *httptest.Server
	Bundle      string // the file with the certificate that a client must trust
}

// NewHub starts a hub with nothing on it.
func NewHub(tb testing.TB) *Hub {
	tb.Helper()
	h := &Hub{tb: tb, dir: tb.TempDir()}
	certificate := selfSigned(tb, hubHosts)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	h.Bundle = filepath.Join(Write(tb, tb.TempDir(), Files{"ca.pem": string(text)}), "ca.pem")

	h.site = httptest.NewUnstartedServer(http.HandlerFunc(h.serve))
	h.site.Config.ErrorLog = quiet
	h.site.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	h.site.StartTLS()
	tb.Cleanup(h.site.Close)
	h.proxy = httptest.NewServer(http.HandlerFunc(h.tunnel))
	tb.Cleanup(h.proxy.Close)
	return h
}

func selfSigned(tb testing.TB, hosts []string) tls.Certificate {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(tb, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "hub"}, DNSNames: hosts, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Check(tb, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// tunnel joins a client to the site, whichever host it asked for.
func (h *Hub) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		h.serve(w, r)
		return
	}
	site, err := new(net.Dialer).DialContext(r.Context(), "tcp", h.Address())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer site.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// The client is the one to report a broken connection.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer site.Close()
		_, _ = io.Copy(site, buffered)
	}()
	_, _ = io.Copy(client, site)
}

// Address is the hub's own address and port.
func (h *Hub) Address() string { return h.site.Listener.Addr().String() }

// Rewrites lead the mirrors to the hub.
func (h *Hub) Rewrites() map[string]string {
	rewrites := map[string]string{}
	for _, host := range hubHosts {
		rewrites["https://"+host+"/"] = h.site.URL + "/" + host + "/"
	}
	return rewrites
}

// FileURL is a URL at the hub's own address, for [Hub.Put] or [Hub.Handle].
func (h *Hub) FileURL(name string) string { return h.site.URL + "/files/" + name }

// Env leads Nix and git to the hub.
func (h *Hub) Env() []string {
	return []string{
		"https_proxy=" + h.proxy.URL, "http_proxy=" + h.proxy.URL,
		"NIX_SSL_CERT_FILE=" + h.Bundle, "GIT_SSL_CAINFO=" + h.Bundle,
	}
}

// Online is [Nix.Command] with the hub for its network.
func (n Nix) Online(h *Hub, args ...string) *exec.Cmd {
	cmd := n.Command()
	// The arguments replace --offline. The options only save time.
	cmd.Args = append([]string{"nix", "--option", "download-attempts", "1", "--no-fsync-metadata"}, args...)
	cmd.Env = append(append(cmd.Env, h.Env()...), "LC_ALL=C.UTF-8")
	return cmd
}

// Repo makes a bare repository, with a name such as "github.com/o/r". [Repo.Snapshot] fills it.
func (h *Hub) Repo(name string) Repo {
	h.tb.Helper()
	r := Repo{h.tb, filepath.Join(h.dir, strings.ToLower(name))}
	Check(h.tb, os.MkdirAll(r.Dir, 0o755))
	r.Git("init", "-q", "--bare", "--template=", "-b", "main")
	return r
}

// Handle answers an https URL, in place of anything else that is there.
func (h *Hub) Handle(url string, page http.HandlerFunc) {
	h.pages.Store(h.place(strings.TrimPrefix(url, "https://")), page)
}

// Put serves content at an https URL.
func (h *Hub) Put(url, content string) {
	h.Handle(url, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	})
}

// place is the HOST/PATH that a URL with no scheme stands for.
func (h *Hub) place(url string) string { return strings.TrimPrefix(url, h.Address()+"/") }
