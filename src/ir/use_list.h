#pragma once

#include <cstddef>
#include <iterator>

namespace intarsia {

struct Node;

/// One input of one node, as an element of its value's use list.
struct Use {
  Node* node = nullptr;
  Use* previous = nullptr;
  Use* next = nullptr;
};

/// The nodes that use a value, once per use. The list is intrusive, so removing a user takes constant time even for a
/// constant that the whole network shares.
class UseList {
 public:
  struct Iterator {
    using value_type = Node*;
    using difference_type = std::ptrdiff_t;

    Node* operator*() const { return use->node; }
    Iterator& operator++() { return *this = {use->next}; }
    Iterator operator++(int) {
      const Iterator previous_iterator = *this;
      ++*this;
      return previous_iterator;
    }
    bool operator==(const Iterator&) const = default;

    const Use* use = nullptr;
  };

  Iterator begin() const { return {first_}; }
  static Iterator end() { return {}; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  friend class Graph;

  void add(Use& use) {
    use.previous = last_;
    use.next = nullptr;
    (last_ ? last_->next : first_) = &use;
    last_ = &use;
    ++size_;
  }

  void remove(const Use& use) {
    (use.previous ? use.previous->next : first_) = use.next;
    (use.next ? use.next->previous : last_) = use.previous;
    --size_;
  }

  Use* first_ = nullptr;
  Use* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace intarsia
