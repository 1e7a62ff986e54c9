// With this file, the shop keeps a heap profile.
package main

import _ "net/http/pprof"
