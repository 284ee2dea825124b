package asynchttp

import (
	"net/url"

	"github.com/asynchttp/asynchttp/connmgr"
	"github.com/asynchttp/asynchttp/exchange"
	"github.com/asynchttp/asynchttp/exchange/message"
	"github.com/asynchttp/asynchttp/internal/fault"
	"github.com/asynchttp/asynchttp/internal/field"
)

// Request is one HTTP request; see [exchange.Request] for its fields.
type Request = exchange.Request

// Response is a server's final answer; see [message.Response] for its fields.
type Response = message.Response

// Header is an ordered list of HTTP fields; see [field.List] for its methods.
type Header = field.List

// NewHeader returns a Header of the given names and values, in turn. It panics
// if the last name has no value.
func NewHeader(pairs ...string) Header { return field.NewList(pairs...) }

// Handler holds the callbacks of one request; see [exchange.Handler].
type Handler = exchange.Handler

// Timeouts bounds the parts of a request; see [exchange.Timeouts].
type Timeouts = exchange.Timeouts

// Timing says where a request's time went; see [message.Timing].
type Timing = message.Timing

// Policy overrides the client's settings for one request; see [exchange.Policy].
type Policy = exchange.Policy

// RetryPolicy says when a request is repeated; see [exchange.RetryPolicy].
type RetryPolicy = exchange.RetryPolicy

// NoCookies is the jar that switches cookies off in a Policy.
var NoCookies = exchange.NoCookies

// NoProxy is the Proxy function that always connects directly.
func NoProxy(u *url.URL) (*url.URL, error) { return exchange.NoProxy(u) }

// BodyMode says what becomes of a response's body.
type BodyMode = exchange.BodyMode

// The body modes.
const (
	Decode  = exchange.Decode  // offer gzip, deflate, br and zstd, and decode them
	Raw     = exchange.Raw     // offer no coding, and deliver the body as it was sent
	Discard = exchange.Discard // like Raw, but only count the body, in Response.Received
)

// Protocol selects the version of HTTP.
type Protocol = connmgr.Protocol

// The protocols.
const (
	Auto  = connmgr.Auto  // ALPN over TLS, HTTP/1.1 in clear
	HTTP1 = connmgr.HTTP1 // HTTP/1.1 only
	HTTP2 = connmgr.HTTP2 // HTTP/2 only; in clear, by prior knowledge
)

// Hooks lets a program take part in every request; see [exchange.Hooks].
type Hooks = exchange.Hooks

// What the hooks are given.
type (
	Interceptor   = exchange.Interceptor
	Outgoing      = exchange.Outgoing
	Authenticator = exchange.Authenticator
	Challenge     = exchange.Challenge
	Outcome       = exchange.Outcome
)

// Error is the error of every failed request; see [message.Error] for its fields.
type Error = message.Error

// ProxyError is the cause of an Error where a proxy refused; see [fault.ProxyError].
type ProxyError = fault.ProxyError

// Phase is how far a request had come when it failed.
type Phase = fault.Phase

// The phases, in the order that a request passes through them.
const (
	PhasePrepare = fault.PhasePrepare
	PhaseLease   = fault.PhaseLease
	PhaseDNS     = fault.PhaseDNS
	PhaseConnect = fault.PhaseConnect
	PhaseProxy   = fault.PhaseProxy
	PhaseTLS     = fault.PhaseTLS
	PhaseSend    = fault.PhaseSend
	PhaseHead    = fault.PhaseHead
	PhaseBody    = fault.PhaseBody
)

// One error for each field of Timeouts. Each also matches context.DeadlineExceeded.
var (
	ErrLeaseTimeout   = fault.ErrLeaseTimeout
	ErrConnectTimeout = fault.ErrConnectTimeout
	ErrStallTimeout   = fault.ErrStallTimeout
	ErrHeadTimeout    = fault.ErrHeadTimeout
	ErrAttemptTimeout = fault.ErrAttemptTimeout
	ErrTotalTimeout   = fault.ErrTotalTimeout
)

// The other failures that the client itself decides. Match them with errors.Is.
var (
	ErrQueueFull        = fault.ErrQueueFull
	ErrClosed           = fault.ErrClosed
	ErrInvalidRequest   = fault.ErrInvalidRequest
	ErrProtocol         = fault.ErrProtocol
	ErrHeaderTooLarge   = fault.ErrHeaderTooLarge
	ErrBodyTooLarge     = fault.ErrBodyTooLarge
	ErrTooManyRedirects = fault.ErrTooManyRedirects
	ErrAddrRefused      = fault.ErrAddrRefused
)
