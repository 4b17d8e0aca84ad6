#pragma once
#include <cheri/cherireg.h>
