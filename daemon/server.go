package daemon

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/autotune-dev/autotune/db"
)

// Port is a TCP listener, and the token that every request to it must carry.
type Port struct {
	net.Listener
	token [sha256.Size]byte
}

// MinToken is the least length of a token.
const MinToken = 16

// ErrWeakToken refuses to listen.
var ErrWeakToken = fmt.Errorf("a token has at least %d characters; `openssl rand -hex 24` makes one", MinToken)

// Listen opens a port.
func Listen(address, token string) (*Port, error) {
	if len(token) < MinToken {
		return nil, ErrWeakToken
	}
	listener, err := net.Listen("tcp", address)
	return &Port{listener, sha256.Sum256([]byte(token))}, err
}

var (
	errNoToken     = errors.New("the token is missing or wrong: send it as `Authorization: Bearer TOKEN`, or as the password")
	errOtherOrigin = errors.New("requests from other web origins are refused")
)

func (p *Port) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		// The check lets any GET through, but a query is counted, and so has an effect.
		strict := *r
		if strict.Method = http.MethodPost; origins.Check(&strict) != nil {
			return errOtherOrigin
		}
		_, token, basic := r.BasicAuth()
		if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(rest)
		}
		if given := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(given[:], p.token[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="autotune"`)
			return errNoToken
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// Serve answers on the database's socket and on a port, either of which may be nil,
// until the function that it returns is called.
func (d *Daemon) Serve(socket net.Listener, port *Port) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	serve := func(listener net.Listener, h http.Handler) {
		server := &http.Server{
			Handler: h, BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(d.Log, "", 0),
			ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		}
		running.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				d.Log.Error().Err(err).Msg("the API has stopped")
			}
		})
		running.Go(func() {
			<-ctx.Done()
			grace, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_, _ = server.Shutdown(grace), server.Close() // whoever is cut off sees that
		})
	}
	if socket != nil {
		local := d.routes()
		local.HandleFunc("POST "+db.RecordsPath, d.Store.ServeRecords)
		serve(socket, local)
	}
	if port != nil {
		serve(port, port.guard(d.routes()))
	}
	running.Go(func() { d.answers.refresh(ctx) })
	running.Go(func() {
		for ticks := time.Tick(5 * time.Second); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				_ = d.wanted.save() // what fails is kept for the next
			}
		}
	})
	return func() error {
		cancel()
		running.Wait()
		return d.wanted.save()
	}
}
