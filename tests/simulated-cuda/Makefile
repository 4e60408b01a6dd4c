# Builds the simulated libraries in $(OUT). scripts/with-simulated-cuda runs it.
CXXFLAGS = -std=c++20 -O1 -fPIC -fno-semantic-interposition -Wall -Wextra -Werror
LINK = $(CXX) -shared -Wl,-soname,$(@F),-rpath,'$$ORIGIN',-z,nodelete $^ -o $@
DRIVER = $(patsubst driver/%.cpp,$(OUT)/%.o,$(wildcard driver/*.cpp))

# cudarc tries the name without a version first, and must not find a real library by it.
libraries: $(OUT)/libcuda.so.1 $(OUT)/libnvrtc.so.13 $(OUT)/libcublas.so.13
	for library in $(^F); do ln -sf $$library $(OUT)/$${library%.*}; done
	cp kernel.h shim.h shim_maths.h $(OUT)
	mkdir -p $(OUT)/modules

# Modules get their maths functions through the driver.
$(OUT)/libcuda.so.1: $(DRIVER)
	$(LINK) -Wl,--no-as-needed -lm

$(OUT)/lib%.so.13: $(OUT)/%.o $(OUT)/libcuda.so.1
	$(LINK)

$(OUT)/accesses.o $(OUT)/threads.o: CXXFLAGS += -O2
$(OUT)/cublas.o: CXXFLAGS += -O3 -mavx2 -mfma -mf16c

vpath %.cpp driver
$(OUT)/%.o: %.cpp
	$(CXX) $(CXXFLAGS) -c $< -o $@
