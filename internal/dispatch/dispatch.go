// Package dispatch runs users' callbacks away from the reactor, so that one
// that blocks holds up no other.
//
// A goroutine for each task would do that, but would grow a new stack for
// every request. Here runners share a queue under one invariant: while the
// queue holds a task, some runner that is not inside a task is on its way to it.
package dispatch

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// maxParked bounds the runners kept between bursts. A burst rarely wakes more
// than two unless callbacks block, and then a new stack is the lesser cost.
const maxParked = 8

// parkedLife bounds how long they are kept, so that a Dispatcher that is no
// longer used holds no goroutine.
const parkedLife = 100 * time.Millisecond

// Task is a unit of work.
type Task = interface{ Run() }

// Func makes a Task of a function.
type Func func()

// Run calls f.
func (f Func) Run() { f() }

// Dispatcher runs tasks. The zero value is ready to use.
type Dispatcher struct {
	mu       sync.Mutex
	queue    []Task
	next     int  // index in queue of the first task not yet taken
	summoned bool // a runner is on its way to the queue
	parked   []chan struct{}
	sweeping bool // a timer will end the parked runners
	retired  bool
}

// Go has task run soon, never on the calling goroutine.
func (d *Dispatcher) Go(task Task) {
	d.mu.Lock()
	if d.next > 0 && d.next >= len(d.queue)/2 {
		kept := copy(d.queue, d.queue[d.next:])
		clear(d.queue[kept:])
		d.queue, d.next = d.queue[:kept], 0
	}
	d.queue = append(d.queue, task)
	d.summonAndUnlock()
}

// Retire ends the parked runners. Later tasks still run, and leave none behind.
func (d *Dispatcher) Retire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.retired = true
	d.endParked()
}

func (d *Dispatcher) sweep() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sweeping = false
	d.endParked()
}

// endParked needs the lock.
func (d *Dispatcher) endParked() {
	for _, wake := range d.parked {
		close(wake)
	}
	d.parked = nil
}

// summonAndUnlock restores the invariant.
func (d *Dispatcher) summonAndUnlock() {
	if d.summoned || d.next == len(d.queue) {
		d.mu.Unlock()
		return
	}
	d.summoned = true
	last := len(d.parked) - 1
	if last < 0 {
		d.mu.Unlock()
		go d.runner()
		return
	}
	wake := d.parked[last]
	d.parked = d.parked[:last]
	d.mu.Unlock()
	wake <- struct{}{}
}

func (d *Dispatcher) runner() {
	wake := make(chan struct{}, 1)
	for summoned := true; summoned; _, summoned = <-wake {
		d.mu.Lock()
		d.summoned = false
		for d.next < len(d.queue) {
			task := d.queue[d.next]
			d.queue[d.next] = nil
			d.next++
			d.summonAndUnlock()
			task.Run()
			d.mu.Lock()
		}
		if d.retired || len(d.parked) == maxParked {
			d.mu.Unlock()
			return
		}
		d.parked = append(d.parked, wake)
		if !d.sweeping {
			d.sweeping = true
			time.AfterFunc(parkedLife, d.sweep)
		}
		d.mu.Unlock()
	}
}

// Panic is a panic recovered from a user's code.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Unwrap returns the panic's value if that is an error.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// Guard calls a user's code and returns its error, or a *Panic.
func Guard(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Value: value, Stack: debug.Stack()}
		}
	}()
	return call()
}

var errGoexit = errors.New("runtime.Goexit was called")

// Try is Guard for code that may also end its goroutine, as t.Fatal does. It
// always calls then, once, on this goroutine. A Goexit reaches it as a *Panic.
func Try(call func() error, then func(error)) {
	returned := false
	defer func() {
		if !returned {
			then(&Panic{Value: errGoexit, Stack: debug.Stack()})
		}
	}()
	err := Guard(call)
	returned = true
	then(err)
}
