// Moving a run between the chip and its row of words, at the offsets that Python has declared.
//
// Each part lists its fields once, in a `transfer` method that takes either of these.

struct Load {
    const Word* words;
    INLINE void own(float& value, int at) const { value = float_of(words[at]); }
    template <class T> INLINE void own(T& value, int at) const { value = T(words[at]); }
    template <class T> INLINE void operator()(T& value, int at) const { own(value, at); }
};

struct Store {
    Word* words;
    INLINE void own(float value, int at) const { words[at] = bits_of(value); }
    template <class T> INLINE void own(T value, int at) const { words[at] = Word(value); }
    // For a scalar, of which every thread has a copy.
    template <class T> INLINE void operator()(T value, int at) const {
        if (owns(0)) own(value, at);
    }
};

INLINE float number(const Word* params, int at) { return float_of(params[at]); }
