package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

// What one client may cost the worker.
const (
	maxConnections = 64
	maxHeaderBytes = 64 << 10
)

var quiet = log.New(io.Discard, "", 0)

// Serve is an HTTP proxy (absolute URLs and CONNECT) on l. When ctx ends it
// closes l and every connection.
func (s *Session) Serve(ctx context.Context, l net.Listener) {
	forward := httputil.ReverseProxy{
		// The Host header follows the URL, so it cannot name another site at an allowed address.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.Host = ""
			r.Out.URL.RawQuery = r.In.URL.RawQuery
		},
		Transport:     s,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	server := http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				s.connect(ctx, w, r)
			case r.URL.Scheme == "http":
				keepBodyOpen(w, r)
				forward.ServeHTTP(w, r)
			default:
				refuse(w, s.deny(ctx, hostportOf(r.URL), "only http and https are carried"))
			}
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          quiet,
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	_ = server.Serve(netutil.LimitListener(l, maxConnections)) // it only ever reports being closed
}

// keepBodyOpen stops the server from closing a request's body when the answer starts: the
// transport may still be reading it, and would then hang up in the middle of the answer.
func keepBodyOpen(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == 0 {
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can
	// A body that is left unread would then break the connection's next request.
	w.Header().Set("Connection", "close")
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if _, denied := errors.AsType[*DeniedError](err); denied {
		status = http.StatusForbidden
	} else if errors.Is(err, errDeferred) {
		status = http.StatusServiceUnavailable
	} else {
		// The cause may name the company proxy or the resolver, which are not the client's business.
		err = errors.New("the host could not be reached")
	}
	http.Error(w, err.Error(), status)
}

func (s *Session) connect(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	server, err := s.tunnel(ctx, "https", r.RequestURI)
	if err != nil {
		refuse(w, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		splice(ctx, bufferedConn{client, buffered.Reader}, server)
	}
}

// Forward joins each connection on l to u's host, for clients that cannot use a proxy.
func (s *Session) Forward(ctx context.Context, l net.Listener, u *url.URL) {
	stop := context.AfterFunc(ctx, func() { _ = l.Close() })
	defer stop()
	var wg sync.WaitGroup
	defer wg.Wait()
	limited := netutil.LimitListener(l, maxConnections)
	for {
		client, err := limited.Accept()
		if err != nil {
			return
		}
		wg.Go(func() {
			defer client.Close()
			if server, err := s.tunnel(ctx, u.Scheme, hostportOf(u)); err == nil {
				splice(ctx, client, server)
			}
		})
	}
}

func (s *Session) tunnel(ctx context.Context, scheme, hostport string) (net.Conn, error) {
	r, err := s.approve(ctx, scheme, hostport)
	if err != nil {
		return nil, err
	}
	conn, err := s.dial(ctx, r)
	if err != nil || r.via == nil {
		return conn, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	through, err := s.connectThrough(conn, r)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("upstream proxy: %w", err), conn.Close())
	}
	return through, nil
}

// connectThrough asks the company proxy for the target by name, which is what its own rules judge.
func (s *Session) connectThrough(conn net.Conn, r route) (net.Conn, error) {
	if r.via.Scheme == "https" {
		config, err := s.policy.tlsConfig()
		if err != nil {
			return nil, err
		}
		config.ServerName = r.via.Hostname()
		conn = tls.Client(conn, config)
	}
	target := r.target.String()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		req.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return bufferedConn{conn, reader}, nil
}

// bufferedConn keeps the bytes that were read ahead with the headers.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// splice copies both ways until the server is done or ctx ends, then closes both.
func splice(ctx context.Context, client, server net.Conn) {
	hangUp := func() {
		_ = client.Close()
		_ = server.Close()
	}
	stop := context.AfterFunc(ctx, hangUp)
	defer stop()
	defer hangUp()
	go func() {
		_, _ = io.Copy(server, client)
		// The client has said all; the server may still be answering.
		half, ok := server.(*net.TCPConn)
		if !ok {
			hangUp()
		} else if err := half.CloseWrite(); err != nil {
			hangUp()
		}
	}()
	_, _ = io.Copy(client, server)
}
