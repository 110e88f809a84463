//go:build !linux

package softdev

import "runtime"

func yieldProcessor() { runtime.Gosched() }
