class Box {
    int getSize() { return size; }
    int getWeight() { return weight; }
    void setSize(int value) { size = value; }
    void setWeight(int value) { weight = value; }
}
