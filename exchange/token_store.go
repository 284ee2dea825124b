package exchange

import (
	linked "container/list"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/http/httpguts"

	"github.com/asynchttp/asynchttp/internal/dispatch"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

const (
	// tokenTimeout bounds a fetch. It serves many requests, so none of theirs can.
	tokenTimeout = time.Minute

	// A token is renewed in the last quarter of its life, and is not sent in the
	// last tenth, which allows for its journey and for the server's clock. For a
	// long life these are the most.
	renewalLead  = 30 * time.Second
	expiryMargin = 10 * time.Second

	// tokenPause follows a fetch that brought nothing new.
	tokenPause = time.Second
)

var errTokenTimeout = fmt.Errorf("no token within %v: %w", tokenTimeout, context.DeadlineExceeded)

// TokenFunc returns a bearer token, and when it expires. A zero time is never.
type TokenFunc func(context.Context) (token string, expiry time.Time, err error)

// tokenFetch is the context key that marks the requests of a TokenFunc.
type tokenFetch struct{}

func (x *Exchange) fetchesToken() bool { return x.ctx.Value(tokenFetch{}) != nil }

// token does not change once a store has it.
type token struct {
	value             string
	header            field.List
	renewAt, useUntil time.Time // zero if it never expires
	trustUntil        time.Time // a 401 before then brings no fetch
}

// tokenStore keeps one origin's token, and runs one fetch at a time.
type tokenStore struct {
	group   *Group
	fetch   TokenFunc
	current atomic.Pointer[token] // changed under mu

	mu        sync.Mutex
	waiters   *linked.List // of func(*token, error); nil unless a fetch runs
	refused   string       // the value of the latest token that a 401 refused
	nextEarly time.Time    // no early renewal begins before then
}

// usable returns the current token, or nil. Near its expiry it starts a renewal.
func (s *tokenStore) usable() *token {
	t := s.current.Load()
	if t == nil || t.renewAt.IsZero() {
		return t
	}
	now := time.Now()
	if now.Before(t.renewAt) {
		return t
	}
	if !now.Before(t.useUntil) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() == t && !now.Before(s.nextEarly) {
		s.nextEarly = now.Add(tokenPause)
		s.startFetch()
	}
	return t
}

// refuse is told of a 401, and reports whether there will be a newer token than t.
func (s *tokenStore) refuse(t *token) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() != t {
		return true
	}
	if time.Now().Before(t.trustUntil) {
		return false
	}
	s.current.Store(nil)
	s.refused = t.value
	return true
}

// await calls next once, off the workers: with a token, the failure of its
// fetch, or the reason that x was aborted.
func (s *tokenStore) await(x *Exchange, next func(*token, error)) {
	x.pinned.Store(true)
	s.mu.Lock()
	if t := s.current.Load(); t != nil && (t.useUntil.IsZero() || time.Now().Before(t.useUntil)) {
		s.mu.Unlock()
		next(t, nil)
		return
	}
	s.startFetch()
	waiters := s.waiters
	place := waiters.PushBack(next)
	s.mu.Unlock()

	x.OnAbort(func(reason error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.waiters == waiters {
			waiters.Remove(place)
			x.Go(func() { next(nil, reason) })
		}
	})
}

// startFetch needs the lock. It does nothing while a fetch runs.
func (s *tokenStore) startFetch() {
	if s.waiters == nil {
		s.waiters = linked.New()
		s.group.Go(s)
	}
}

// Run fetches a token. At the timeout the waiters fail, even if the fetch goes on.
func (s *tokenStore) Run() {
	ctx, cancel := context.WithTimeoutCause(context.WithValue(s.group.lifetime, tokenFetch{}, true), tokenTimeout, errTokenTimeout)
	inTime := context.AfterFunc(ctx, func() { s.finishFetch(nil, context.Cause(ctx)) })
	var t *token
	dispatch.Try(func() error {
		value, expiry, err := s.fetch(ctx)
		if err == nil {
			t, err = newToken(value, expiry)
		}
		return err
	}, func(err error) {
		defer cancel()
		if inTime() {
			s.finishFetch(t, err)
		}
	})
}

func (s *tokenStore) finishFetch(t *token, err error) {
	s.mu.Lock()
	waiters := s.waiters
	s.waiters = nil
	if err != nil {
		err = fmt.Errorf("Origin.Token: %w", fault.WithoutURL(err))
	} else {
		if t.value == s.refused {
			t.trustUntil = time.Now().Add(tokenPause)
		}
		s.current.Store(t)
	}
	s.mu.Unlock()

	for w := waiters.Front(); w != nil; w = w.Next() {
		next := w.Value.(func(*token, error))
		s.group.Go(dispatch.Func(func() { next(t, err) }))
	}
	if logger := s.group.logger; err != nil && waiters.Len() == 0 && logger != nil && !s.group.closed.Load() {
		s.group.Callback(func() { logger.Warn("a token was not renewed", zap.String("error", printable(err.Error()))) })
	}
}

func newToken(value string, expiry time.Time) (*token, error) {
	value = strings.TrimSpace(value) // a file's last line has its line break
	if value == "" || !httpguts.ValidHeaderFieldValue(value) {
		return nil, errors.New("the token is empty, or holds a control character")
	}
	t := &token{value: value, header: field.NewList("Authorization", "Bearer "+value)}
	if !expiry.IsZero() {
		expiry = expiry.Round(0) // the monotonic clock stands still while a machine sleeps
		life := max(time.Until(expiry), 0)
		t.renewAt, t.useUntil = expiry.Add(-min(life/4, renewalLead)), expiry.Add(-min(life/10, expiryMargin))
	}
	return t, nil
}
