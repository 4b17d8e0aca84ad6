/* The methods of the allocator's compartment. */
#pragma once

enum { ALLOCATE, FREE };
